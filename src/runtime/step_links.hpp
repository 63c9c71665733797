#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "plan/plan.hpp"

namespace tercel {

// Follows the steps of one run, and finds which of them read which.
class StepLinks {
 public:
  // Fills in the profile's `nodes` and `sources`. Steps are numbered in the order of these calls.
  void add(const Plan& plan, const Step& step, const Frame& frame, StepProfile& profile);

 private:
  void trace(const Graph& graph, const Frame& frame, NodeId from, StepProfile& profile) const;

  size_t count_ = 0;
  // Of the present plan's nodes that a step has written.
  std::map<NodeId, size_t> writers_;
  // Of earlier plans' outputs, which later ones know only by their addresses.
  std::map<const std::byte*, std::vector<size_t>> passed_on_;
};

}  // namespace tercel

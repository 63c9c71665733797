#pragma once

#include <memory>
#include <optional>

#include "plan/split_plan.hpp"

namespace tercel {

// Makes a stage's plan for a team.
struct Planner {
  const Team& team;
  // The stage's inputs. Without them a team that measures, and has no decision yet, keeps to its first member.
  std::optional<Addresses> inputs;
  const StopCheck* should_stop = nullptr;

  // `is_exact` is for a stage that decides a shape.
  std::unique_ptr<SplitPlan> plan(Graph graph, ConstantPool& constants, bool is_exact) const;
};

}  // namespace tercel

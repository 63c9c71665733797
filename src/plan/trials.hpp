// Times ways of sharing one graph between a team's first two members, on a run's own inputs.
#pragma once

#include <string>
#include <vector>

#include "plan/workspace.hpp"

namespace tercel {

struct Decision {
  // For `assign`.
  std::vector<int> wishes;
  // What was measured.
  std::string note;
};

// `graph` has been through the passes. Throws whatever a run on either member does.
Decision decide_by_trials(const Graph& graph, ConstantPool& constants, const Team& team, bool is_exact,
                          Addresses inputs, const StopCheck* should_stop);

}  // namespace tercel

// Looks for a good way to share a graph between two members, given what each node costs on each.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "graph/graph.hpp"

namespace tercel {

// In seconds. Member 0 is the host, which has the inputs and wants the outputs.
struct Costs {
  // By member and node. Infinite where the node may not go.
  std::array<std::vector<double>, 2> nodes;
  // By node: how long the host is busy handing it to member 1.
  std::vector<double> issues;
  double per_transfer = 0;
  double per_byte = 0;
};

// `members` is as in an Assignment.
double estimate_seconds(const Graph& graph, const Costs& costs, std::span<const int> members);
// The best way to hand the work back and forth along the nodes' order. Nodes of nobody stay so.
std::vector<int> split_in_turns(const Graph& graph, const Costs& costs, std::vector<int> members);
// Moves whole branches for as long as that shortens the estimate, as it does where both members can work at once.
std::vector<int> move_branches(const Graph& graph, const Costs& costs, std::vector<int> members);

}  // namespace tercel

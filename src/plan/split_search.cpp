#include "plan/split_search.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "plan/team.hpp"

namespace tercel {
namespace {

constexpr int nobody = Team::nobody;

double transfer_seconds(const Graph& graph, const Costs& costs, NodeId id) {
  return graph[id].as<Known>() ? 0 : costs.per_transfer + costs.per_byte * static_cast<double>(graph[id].bytes());
}

// Calls `visit(value, reader)`, with the graph's size as the reader of an output. Later readers come first.
template <class Visit>
void for_each_reading(const Graph& graph, std::span<const int> members, const Visit& visit) {
  for (const NodeId output : graph.outputs) visit(holder_of(graph, output), graph.size());
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (members[id] == nobody) continue;
    for (const NodeId input : graph[id].inputs) visit(holder_of(graph, input), id);
  }
}

// By node, the first through which all its ways to the outputs pass, or else the graph's size.
std::vector<NodeId> joins_of(const Graph& graph, std::span<const int> members) {
  constexpr NodeId unread = -1;
  std::vector<NodeId> joins(graph.size(), unread);
  for_each_reading(graph, members, [&](NodeId value, NodeId reader) {
    if (members[value] == nobody) return;
    NodeId join = joins[value] == unread ? reader : joins[value];
    while (join != reader) join < reader ? join = joins[join] : reader = joins[reader];
    joins[value] = join;
  });
  return joins;
}

}  // namespace

double estimate_seconds(const Graph& graph, const Costs& costs, std::span<const int> members) {
  const auto side_of = [&](NodeId id) { return id < graph.size() && members[id] == 1; };
  double seconds = 0;
  std::vector<bool> has_crossed(graph.size());
  for_each_reading(graph, members, [&](NodeId value, NodeId reader) {
    if (side_of(value) == side_of(reader) || has_crossed[value]) return;
    has_crossed[value] = true;
    seconds += transfer_seconds(graph, costs, value);
  });
  const std::vector<int> waves = waves_of(graph, members);
  std::vector<std::array<double, 2>> busy(std::ranges::max(waves) + 1);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (members[id] == nobody) continue;
    busy[waves[id]][members[id]] += costs.nodes[members[id]][id];
    if (members[id] == 1) busy[waves[id]][0] += std::min(costs.issues[id], costs.nodes[1][id]);
  }
  for (const auto& [host, other] : busy) seconds += std::max(host, other);
  return seconds;
}

std::vector<int> split_in_turns(const Graph& graph, const Costs& costs, std::vector<int> members) {
  // A change of sides is taken to move every value that is alive there. These are that cost's steps.
  std::vector<double> changes(graph.size() + 2);
  std::vector<bool> is_seen(graph.size());
  for_each_reading(graph, members, [&](NodeId value, NodeId last_reader) {
    if (is_seen[value]) return;
    is_seen[value] = true;
    changes[members[value] == nobody ? 0 : value + 1] += transfer_seconds(graph, costs, value);
    changes[last_reader + 1] -= transfer_seconds(graph, costs, value);
  });

  std::array<double, 2> best{0, std::numeric_limits<double>::infinity()};
  std::vector<std::array<int, 2>> came_from(graph.size() + 1, {0, 1});
  double change = 0;
  for (NodeId id = 0; id <= graph.size(); ++id) {
    change += changes[id];
    if (id < graph.size() && members[id] == nobody) continue;
    const std::array before = best;
    for (const int side : {0, 1}) {
      if (before[1 - side] + change < before[side]) {
        best[side] = before[1 - side] + change;
        came_from[id][side] = 1 - side;
      }
      if (id < graph.size()) best[side] += costs.nodes[side][id];
    }
  }
  int side = came_from.back()[0];
  for (NodeId id = graph.size() - 1; id >= 0; side = came_from[id--][side]) {
    if (members[id] != nobody) members[id] = side;
  }
  return members;
}

std::vector<int> move_branches(const Graph& graph, const Costs& costs, std::vector<int> members) {
  // A branch is a node and all that only it needs. The costliest are tried first.
  const std::vector<NodeId> joins = joins_of(graph, members);
  std::vector<double> weights(graph.size() + 1);
  std::vector<NodeId> ends;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (members[id] == nobody) continue;
    weights[id] += std::min(costs.nodes[0][id], costs.nodes[1][id]);
    weights[joins[id]] += weights[id];
    ends.push_back(id);
  }
  std::ranges::stable_sort(ends, std::greater(), [&](NodeId id) { return weights[id]; });
  constexpr size_t most_node_visits = 2'000'000;
  ends.resize(std::min(ends.size(), most_node_visits / graph.size()));

  double least = estimate_seconds(graph, costs, members);
  for (const NodeId end : ends) {
    const int side = 1 - members[end];
    std::vector<int> moved = members;
    std::vector<bool> is_in_branch(graph.size() + 1);
    for (NodeId id = end; id >= 0; --id) {
      is_in_branch[id] = members[id] != nobody && (id == end || is_in_branch[joins[id]]);
      if (is_in_branch[id] && costs.nodes[side][id] < std::numeric_limits<double>::infinity()) moved[id] = side;
    }
    // Each cut costs a little that the estimate does not know of.
    constexpr double least_gain = 1.01;
    if (const double seconds = estimate_seconds(graph, costs, moved); seconds * least_gain < least) {
      least = seconds;
      members = std::move(moved);
    }
  }
  return members;
}

}  // namespace tercel

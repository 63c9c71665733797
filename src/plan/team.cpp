#include "plan/team.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "passes/passes.hpp"

namespace tercel {
namespace {

constexpr int nobody = Team::nobody;

// A member that has several waves in a row to itself might as well plan them as one.
void merge_lone_waves(std::span<const int> members, std::vector<int>& waves, int count) {
  constexpr int several = -2;
  std::vector<int> owners(count, nobody);
  for (size_t id = 0; id < members.size(); ++id) {
    if (members[id] == nobody) continue;
    int& owner = owners[waves[id]];
    owner = owner == nobody || owner == members[id] ? members[id] : several;
  }
  std::vector<int> merged(count);
  for (int wave = 1; wave < count; ++wave)
    merged[wave] = merged[wave - 1] + (owners[wave] == several || owners[wave] != owners[wave - 1] ? 1 : 0);
  for (int& wave : waves) wave = merged[wave];
}

}  // namespace

int Team::pin_of(OperationId operation) const {
  const auto found = pins.find(operation);
  return found == pins.end() ? nobody : found->second;
}

int Team::memory_of(int member) const {
  return static_cast<int>(std::ranges::find(members, members[member].accelerator, &Member::accelerator) -
                          members.begin());
}

Graph optimise_apart(Graph graph, ConstantPool& constants, const Team& team) {
  // No pass fuses an output into its readers.
  const size_t outputs = graph.outputs.size();
  const std::vector<int> uses = team.pins.empty() ? std::vector<int>() : graph.use_counts();
  for (NodeId id = 0; id < std::ssize(uses); ++id) {
    if (uses[id] == 0) continue;
    for (const NodeId input : graph[id].inputs) {
      const Node& holder = graph[holder_of(graph, input)];
      if (!holder.inputs.empty() && team.pin_of(operation_of(holder)) != team.pin_of(operation_of(graph[id])))
        graph.outputs.push_back(input);
    }
  }
  graph = optimise(std::move(graph), constants);
  graph.outputs.resize(outputs);
  return graph;
}

Assignment assign(const Graph& graph, const Team& team, bool is_exact, std::span<const int> wishes) {
  PlacedGraph dense{.graph = graph, .uses = graph.use_counts()};
  for (NodeId id = 0; id < graph.size(); ++id) dense.places.push_back({id, Strided::dense(graph[id].shape)});

  Assignment assignment{std::vector(graph.size(), nobody)};
  std::vector<int> order;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (dense.uses[id] == 0 || node.as<Input>() || node.as<Known>() || node.as<View>()) continue;
    order = {team.pin_of(operation_of(node)), wishes.empty() ? nobody : wishes[id]};
    for (int member = 0; member < team.listed; ++member) order.push_back(member);
    std::string refusals;
    const auto taker = std::ranges::find_if(order, [&](const int& member) {
      if (member == nobody || &*std::ranges::find(order, member) != &member) return false;
      const Backend& backend = *team.members[member].backend;
      const std::string refusal = with_place([&] { return text("node \"", node.name, '"'); },
                                             [&] { return (is_exact ? backend.exact() : backend).refusal(dense, id); });
      if (!refusal.empty()) refusals += text(refusals.empty() ? "" : "; ", team.members[member].name, ": ", refusal);
      return refusal.empty();
    });
    if (taker == order.end()) unsupported("node \"", node.name, "\": no device can run it (", refusals, ')');
    assignment.members[id] = *taker;
    if (!refusals.empty()) assignment.reasons.try_emplace({operation_of(node), *taker}, std::move(refusals));
  }
  return assignment;
}

std::vector<int> waves_of(const Graph& graph, std::span<const int> members) {
  const auto for_each_source = [&](NodeId id, const auto& visit) {
    if (members[id] == nobody) return;
    for (const NodeId input : graph[id].inputs) {
      const NodeId source = holder_of(graph, input);
      if (members[source] != nobody) visit(source, members[source] != members[id]);
    }
  };
  std::vector<bool> is_awaited(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id)
    for_each_source(id, [&](NodeId source, bool crosses) { is_awaited[source] = is_awaited[source] || crosses; });

  // A member's wave ends with a value that another awaits, so that the rest of its work overlaps with the other's.
  std::vector<int> first_open;
  std::vector<int> waves(graph.size());
  int count = 1;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (members[id] == nobody) continue;
    first_open.resize(std::max<size_t>(first_open.size(), members[id] + 1));
    int& wave = waves[id] = first_open[members[id]];
    for_each_source(id, [&](NodeId source, bool crosses) { wave = std::max(wave, waves[source] + (crosses ? 1 : 0)); });
    if (is_awaited[id]) first_open[members[id]] = wave + 1;
    count = std::max(count, wave + 1);
  }
  merge_lone_waves(members, waves, count);
  return waves;
}

}  // namespace tercel

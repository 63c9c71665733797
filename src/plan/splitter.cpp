#include "plan/splitter.hpp"

#include <algorithm>
#include <limits>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "base/error.hpp"
#include "graph/builder.hpp"

namespace tercel {

Splitter::Splitter(SplitPlan& plan, Graph graph, std::vector<int> members, const Team& team)
    : plan_(plan), graph_(std::move(graph)), members_(std::move(members)), team_(team) {
  give_outputs_own_nodes();
  waves_ = waves_of(graph_, members_);
  homes_.resize(graph_.size());
  note_readers();
}

void Splitter::give_outputs_own_nodes() {
  for (NodeId& output : graph_.outputs) {
    const Node& node = graph_[output];
    plan_.outputs_.push_back({.type = node.type, .shape = node.shape});
    if (members_[output] == Team::nobody || output_numbers_.contains(output)) {
      members_.push_back(std::max(members_[holder_of(graph_, output)], 0));
      graph_.add({Copy{}, node.type, node.shape, {output}, {}, node.name});
      output = graph_.size() - 1;
    }
    output_numbers_.emplace(output, output_numbers_.size());
  }
}

void Splitter::note_readers() {
  readers_.resize(graph_.size());
  for (NodeId id = 0; id < graph_.size(); ++id) {
    if (members_[id] == Team::nobody) continue;
    for (const NodeId input : graph_[id].inputs) {
      const NodeId source = holder_of(graph_, input);
      if (members_[source] != members_[id] || waves_[source] != waves_[id])
        readers_[source].push_back(team_.memory_of(members_[id]));
    }
  }
}

void Splitter::cut(ConstantPool& constants, bool is_exact) {
  std::map<std::tuple<int, bool, int>, std::vector<NodeId>> segments;
  for (NodeId id = 0; id < graph_.size(); ++id) {
    if (members_[id] != Team::nobody) segments[{waves_[id], is_host(members_[id]), members_[id]}].push_back(id);
  }
  for (const auto& [order, nodes] : segments) {
    plan_.waves_.resize(std::get<0>(order) + 1);
    add_segment(nodes, constants, is_exact);
    plan_.waves_.back().end = plan_.segments_.size();
    if (!std::get<1>(order)) plan_.first_late_wave_ = plan_.waves_.size();
  }
  plan_.waves_.emplace_back();
  for (const NodeId output : graph_.outputs) read_at(output, 0);
  lay_out_stores();
}

void Splitter::add_segment(std::span<const NodeId> nodes, ConstantPool& constants, bool is_exact) {
  SplitPlan::Segment segment{members_[nodes[0]]};
  const int memory = team_.memory_of(segment.member);
  Builder builder(constants);
  std::unordered_map<NodeId, Value> values;
  // Each segment has its own views and constants.
  const auto translate = [&](const auto& self, NodeId id, bool is_own) -> Value {
    if (const auto found = values.find(id); found != values.end()) return found->second;
    Node node = graph_[id];
    if (!is_own && !node.as<View>() && !node.as<Known>()) {
      node = {Input{static_cast<int>(segment.locations.size())}, node.type, node.shape};
      segment.locations.push_back(read_at(id, memory));
    }
    for (NodeId& input : node.inputs) input = self(self, input, false).id();
    builder.begin_operation(node.name);
    return values[id] = builder.add(std::move(node));
  };
  for (const NodeId id : nodes) translate(translate, id, true);

  std::vector<Value> outputs;
  for (const NodeId id : nodes) {
    if (readers_[id].empty() && !output_numbers_.contains(id)) continue;
    outputs.push_back(values[id]);
    segment.locations.push_back(written_at(id));
  }
  const Backend& backend = *team_.members[segment.member].backend;
  segment.plan = std::make_unique<Plan>(builder.finish(outputs), constants, is_exact ? backend.exact() : backend);
  plan_.segments_.push_back(std::move(segment));
}

int Splitter::add_location(NodeId value, int memory, bool is_shared) {
  Location location{.memory = memory, .bytes = graph_[value].bytes()};
  const auto output = output_numbers_.find(value);
  if (const Input* input = graph_[value].as<Input>(); input && memory == 0) {
    location.kind = Location::Kind::input;
    location.position = input->index;
  } else if (output != output_numbers_.end() && memory == 0) {
    location.kind = Location::Kind::output;
    location.position = output->second;
  } else if (is_shared) {
    location.kind = Location::Kind::shared;
    location.position = std::ranges::count_if(
        plan_.locations_, [&](const Location& other) { return other.kind == location.kind && other.memory == memory; });
  }
  const auto wave = static_cast<int>(plan_.waves_.size()) - 1;
  lifetimes_.push_back({location.bytes, wave, wave});
  plan_.locations_.push_back(location);
  return homes_[value].emplace_back(plan_.locations_.size() - 1);
}

int Splitter::written_at(NodeId value) {
  const int memory = team_.memory_of(members_[value]);
  // A value that passes between the host and an accelerator that shares its memory lies there once.
  const auto sharer = std::ranges::find_if(readers_[value], [&](int reader) {
    return is_host(reader) != is_host(memory) && !output_numbers_.contains(value) &&
           shares_host_memory(is_host(memory) ? reader : memory);
  });
  const bool is_shared = sharer != readers_[value].end();
  const int location = add_location(value, is_shared && is_host(memory) ? *sharer : memory, is_shared);
  use(location, memory, Access::write);
  return location;
}

int Splitter::read_at(NodeId value, int memory) {
  if (homes_[value].empty()) add_location(value, 0, false);  // an input
  const auto found = std::ranges::find_if(homes_[value], [&](int index) {
    const Location& location = plan_.locations_[index];
    return location.memory == memory || (location.kind == Location::Kind::shared && is_host(memory));
  });
  if (found != homes_[value].end()) {
    use(*found, memory, Access::read);
    return *found;
  }
  const int from = homes_[value][0];
  const int source = plan_.locations_[from].memory;
  const int to = add_location(value, memory, false);
  plan_.waves_.back().transfers.emplace_back(from, to);
  use(from, source, Access::read);
  // Nobody waits for an upload.
  if (is_host(source)) lifetimes_[from].last = std::numeric_limits<int>::max();
  return to;
}

void Splitter::use(int location, int memory, Access access) {
  int& last = lifetimes_[location].last;
  last = std::max(last, static_cast<int>(plan_.waves_.size()) - 1);
  if (plan_.locations_[location].memory != memory) plan_.waves_.back().mappings.emplace_back(location, access);
}

void Splitter::lay_out_stores() {
  for (int memory = 0; memory < std::ssize(team_.members); ++memory) {
    std::vector<Location*> stored;
    std::vector<Lifetime> lifetimes;
    for (size_t index = 0; index < lifetimes_.size(); ++index) {
      Location& location = plan_.locations_[index];
      if (location.memory != memory) continue;
      if (location.kind == Location::Kind::shared) {
        plan_.memory_use_.arena += location.bytes;
        plan_.memory_use_.peak_live += location.bytes;
      } else if (location.kind == Location::Kind::store) {
        stored.push_back(&location);
        lifetimes.push_back(lifetimes_[index]);
      }
    }
    const ArenaLayout layout = lay_out_arena(lifetimes);
    for (size_t index = 0; index < stored.size(); ++index) stored[index]->position = layout.offsets[index];
    MemoryUse own;
    for (const SplitPlan::Segment& segment : plan_.segments_) {
      if (segment.member == memory) own = larger_of(own, segment.plan->memory_use());
    }
    plan_.memory_use_.arena += own.arena + layout.bytes;
    plan_.memory_use_.peak_live += own.peak_live + layout.peak_live;
    plan_.memory_use_.scratch += own.scratch;
  }
}

bool Splitter::shares_host_memory(int memory) {
  const auto [known, is_new] = sharing_.try_emplace(memory, true);
  try {
    if (is_new) allocate_shared_with(*team_.members[memory].accelerator, 1);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported) throw;
    known->second = false;
  }
  return known->second;
}

}  // namespace tercel

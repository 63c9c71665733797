#include "plan/split_plan.hpp"

#include <algorithm>
#include <utility>

#include "passes/passes.hpp"
#include "plan/splitter.hpp"

namespace tercel {
namespace {

// The one member that has every node, or else nobody.
int sole_member(std::span<const int> members) {
  int sole = Team::nobody;
  for (const int member : members) {
    if (member == Team::nobody) continue;
    if (sole != Team::nobody && sole != member) return Team::nobody;
    sole = member;
  }
  return std::max(sole, 0);
}

void move_bytes(std::byte* from, Accelerator* source, std::byte* to, Accelerator* target, int64_t bytes) {
  if (!source) return target->upload(from, to, bytes);
  if (!target) return source->download(from, to, bytes);
  source->finish();  // even for no bytes
  transfer(array_of_bytes(from, bytes), source, array_of_bytes(to, bytes), target);
}

}  // namespace

SplitPlan::SplitPlan(Graph graph, ConstantPool& constants, const Team& team, bool is_exact)
    : SplitPlan(team.members[0].backend->optimises() ? optimise(std::move(graph), constants) : std::move(graph), {},
                constants, team, is_exact) {}

SplitPlan::SplitPlan(Graph graph, Assignment assignment, ConstantPool& constants, const Team& team, bool is_exact)
    : reasons_(std::move(assignment.reasons)), note_(std::move(assignment.note)) {
  const int sole = sole_member(assignment.members);
  if (sole == Team::nobody || team.memory_of(sole) != 0) {
    Splitter(*this, std::move(graph), std::move(assignment.members), team).cut(constants, is_exact);
    return;
  }
  const Backend& backend = *team.members[sole].backend;
  segments_.push_back({sole, std::make_unique<Plan>(graph, constants, is_exact ? backend.exact() : backend)});
  memory_use_ = segments_[0].plan->memory_use();
}

std::string SplitPlan::reason(OperationId operation, int member) const {
  const auto found = reasons_.find({operation, member});
  return found == reasons_.end() ? note_ : found->second;
}

void SplitPlan::reserve(Workspace& workspace) const {
  for (const Segment& segment : segments_) {
    workspace.reserve(segment.member, *segment.plan);
    workspace.addresses.reserve(segment.locations.size());
  }
  if (is_whole()) return;
  for (int memory = 0; memory < std::ssize(workspace.team().members); ++memory) {
    Workspace::Room& room = workspace.room(memory);
    Accelerator* accelerator = workspace.team().members[memory].accelerator;
    int64_t store_bytes = 0;
    for (const auto& [kind, own_memory, position, bytes] : locations_) {
      if (own_memory != memory) continue;
      if (kind == Location::Kind::store) store_bytes = std::max(store_bytes, position + std::max<int64_t>(bytes, 1));
      if (kind != Location::Kind::shared) continue;
      if (position == std::ssize(room.shared)) {
        room.shared.push_back(allocate_shared_with(*accelerator, bytes));
      } else if (room.shared[position]->bytes < bytes) {
        room.shared[position] = allocate_shared_with(*accelerator, bytes);
      }
    }
    reserve_on(accelerator, room.store, store_bytes);
  }
}

// What an accelerator computes is read by a later transfer or mapping, which waits for it, unless it is an output.
void SplitPlan::run_waves(size_t first, size_t last, Workspace& workspace, Addresses inputs, Addresses outputs,
                          const RunHooks& hooks) const {
  const auto accelerator_of = [&](int member) { return workspace.team().members[member].accelerator; };
  const auto storage_of = [&](const Location& at) -> auto& { return *workspace.room(at.memory).shared[at.position]; };
  const auto address_of = [&](const Location& at) {
    switch (at.kind) {
      case Location::Kind::input: return inputs[at.position];
      case Location::Kind::output: return outputs[at.position];
      case Location::Kind::shared: return storage_of(at).address;
      case Location::Kind::store: break;
    }
    return workspace.room(at.memory).store.bytes().data() + at.position;
  };

  size_t next = first == 0 ? 0 : waves_[first - 1].end;
  for (const Wave& wave : std::span(waves_).subspan(first, last - first)) {
    for (const auto& [source, target] : wave.transfers) {
      const Location& from = locations_[source];
      const Location& to = locations_[target];
      move_bytes(address_of(from), accelerator_of(from.memory), address_of(to), accelerator_of(to.memory), to.bytes);
    }
    std::map<int, std::shared_ptr<HostView>> views;
    for (const auto& [index, access] : wave.mappings) views[index] = storage_of(locations_[index]).map(access);
    for (; next < wave.end; ++next) {
      const auto& [member, plan, locations] = segments_[next];
      Accelerator* accelerator = accelerator_of(member);
      workspace.addresses.clear();
      for (const int index : locations) {
        const bool is_mapped = !accelerator && locations_[index].kind == Location::Kind::shared;
        workspace.addresses.push_back(is_mapped ? views[index]->wait() : address_of(locations_[index]));
      }
      const Addresses all = workspace.addresses;
      workspace.run(member, *plan, all, all.last(plan->graph().outputs.size()), hooks);
      if (accelerator) accelerator->flush();
    }
  }
}

}  // namespace tercel

#include "plan/plan.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"
#include "base/budget.hpp"
#include "plan/arena.hpp"
#include "plan/placement.hpp"

namespace tercel {
namespace {

// Whether the step may write its output over the block that holds `value`, if no later step reads that block.
bool may_overwrite(const PlacedGraph& placed, const Step& step, NodeId value) {
  const Place& from = placed.places[value];
  const Place& to = placed.places[step.output];
  if (placed.graph[from.block].bytes() != placed.graph[to.block].bytes() ||
      placed.graph[to.block].bytes() != placed.graph[step.output].bytes()) {
    return false;
  }
  // Every reading of the block must be one that keeps pace with the writing.
  return std::all_of(step.reads.begin(), step.reads.end(), [&](NodeId read) {
    const Place& place = placed.places[read];
    return place.block != from.block ||
           (place.layout.shape == to.layout.shape &&
            size_of(placed.graph[read].type) == size_of(placed.graph[step.output].type) && place.layout.is_dense() &&
            to.layout.is_dense() &&
            std::ranges::count(step.reads, read) == std::ranges::count(step.overwritable, read));
  });
}

// A backend's tables grow with the tensors, so one that cannot fit is refused before they are built.
PlacedGraph within_memory(PlacedGraph placed) {
  for (NodeId id = 0; id < placed.graph.size(); ++id) {
    const Node& node = placed.graph[id];
    if (placed.uses[id] == 0 || (node.as<Known>() && !node.as<Known>()->constant->is_computed())) continue;
    with_place([&] { return text("node \"", node.name, "\": ", node.type, node.shape); },
               [&] { expect_room(node.bytes()); });
  }
  return placed;
}

}  // namespace

MemoryUse larger_of(const MemoryUse& a, const MemoryUse& b) {
  return {std::max(a.arena, b.arena), std::max(a.peak_live, b.peak_live), std::max(a.scratch, b.scratch)};
}

Plan::Plan(const Graph& graph, ConstantPool& constants, const Backend& backend)
    : placed_(within_memory(place_values(graph, constants, backend))), steps_(backend.compile(placed_)) {
  plan_memory();
  constexpr int64_t page = 4096;  // which prefetchers do not cross
  for (const Step& step : steps_)
    thread_scratch_bytes_ = std::max(thread_scratch_bytes_, round_up(step.scratch_bytes, page));
  memory_use_.scratch = thread_scratch_bytes_ * backend.threads();
}

void Plan::plan_memory() {
  constexpr int unseen = -1;
  constexpr int outside_arena = -2;
  const auto block_of = [&](NodeId id) { return placed_.places[id].block; };
  std::vector<int> last_step(graph().size(), unseen);
  for (int index = 0; index < std::ssize(steps_); ++index) {
    last_step[block_of(steps_[index].output)] = index;
    for (const NodeId read : steps_[index].reads) last_step[block_of(read)] = index;
  }

  std::vector<Lifetime> lifetimes;
  std::vector<int> lifetime_of(graph().size(), unseen);
  for (const NodeId id : graph().outputs) lifetime_of[id] = outside_arena;
  for (NodeId id = 0; id < graph().size(); ++id) {
    if (last_step[id] == unseen) continue;
    if (const Input* input = graph()[id].as<Input>()) input_blocks_.emplace_back(id, input->index);
    if (const Known* known = graph()[id].as<Known>()) constant_blocks_.emplace_back(id, known->constant->elements());
  }
  for (int index = 0; index < std::ssize(steps_); ++index) {
    const Step& step = steps_[index];
    const NodeId block = block_of(step.output);
    if (lifetime_of[block] != unseen) continue;
    const auto dying = std::find_if(step.overwritable.begin(), step.overwritable.end(), [&](NodeId value) {
      return lifetime_of[block_of(value)] >= 0 && last_step[block_of(value)] == index &&
             may_overwrite(placed_, step, value);
    });
    if (dying == step.overwritable.end()) {
      lifetime_of[block] = static_cast<int>(lifetimes.size());
      lifetimes.push_back({graph()[block].bytes(), index});
    } else {
      lifetime_of[block] = lifetime_of[block_of(*dying)];
    }
    lifetimes[lifetime_of[block]].last = last_step[block];
  }

  const ArenaLayout arena = lay_out_arena(lifetimes);
  memory_use_.arena = arena.bytes;
  memory_use_.peak_live = arena.peak_live;
  for (NodeId id = 0; id < graph().size(); ++id) {
    if (lifetime_of[id] >= 0) arena_blocks_.emplace_back(id, arena.offsets[lifetime_of[id]]);
  }
}

void Plan::locate_blocks(std::span<std::byte* const> inputs, std::span<std::byte* const> outputs, std::byte* arena,
                         std::span<std::byte*> blocks) const {
  for (const auto& [block, index] : input_blocks_) blocks[block] = inputs[index];
  for (const auto& [block, elements] : constant_blocks_) blocks[block] = const_cast<std::byte*>(elements.get());
  for (const auto& [block, offset] : arena_blocks_) blocks[block] = arena + offset;
  for (size_t index = 0; index < graph().outputs.size(); ++index) blocks[graph().outputs[index]] = outputs[index];
}

}  // namespace tercel

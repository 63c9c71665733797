#pragma once

#include <span>
#include <utility>
#include <vector>

#include "graph/constant.hpp"
#include "plan/backend.hpp"
#include "tercel/session.hpp"

namespace tercel {

// A graph that has been through the passes, if its backend wants them, made ready to run there. It is immutable and
// holds offsets, so sessions share it.
class Plan {
 public:
  Plan(const Graph& graph, ConstantPool& constants, const Backend& backend);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  const Graph& graph() const { return placed_.graph; }
  const Node& output(size_t index) const { return graph()[graph().outputs[index]]; }
  // The nodes that the steps compute, in order.
  const std::vector<NodeId>& work() const { return placed_.work; }
  const std::vector<Step>& steps() const { return steps_; }
  const MemoryUse& memory_use() const { return memory_use_; }
  int64_t thread_scratch_bytes() const { return thread_scratch_bytes_; }

  // Sets `blocks`, which has an entry for each node of `graph()`, to what a Frame needs. Outputs are dense.
  void locate_blocks(std::span<std::byte* const> inputs, std::span<std::byte* const> outputs, std::byte* arena,
                     std::span<std::byte*> blocks) const;

 private:
  void plan_memory();

  PlacedGraph placed_;
  std::vector<Step> steps_;
  MemoryUse memory_use_;
  int64_t thread_scratch_bytes_ = 0;
  std::vector<std::pair<NodeId, int>> input_blocks_;
  std::vector<std::pair<NodeId, Constant::Elements>> constant_blocks_;
  std::vector<std::pair<NodeId, int64_t>> arena_blocks_;
};

// What two plans need that take turns.
MemoryUse larger_of(const MemoryUse& a, const MemoryUse& b);

}  // namespace tercel

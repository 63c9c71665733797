#pragma once

#include <span>
#include <utility>
#include <vector>

#include "graph/constant.hpp"
#include "plan/backend.hpp"
#include "tercel/session.hpp"

namespace tercel {

// A graph made ready to run on one backend. It is immutable and holds offsets, so sessions share it.
class Plan {
 public:
  Plan(Graph graph, ConstantPool& constants, const Backend& backend);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  const Graph& graph() const { return placed_.graph; }
  const Node& output(size_t index) const { return graph()[graph().outputs[index]]; }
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

}  // namespace tercel

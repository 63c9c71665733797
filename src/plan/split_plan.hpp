#pragma once

#include <memory>
#include <vector>

#include "plan/workspace.hpp"

namespace tercel {

// A graph made ready to run on a team: segments, each a Plan of one member, and the transfers between them. Most graphs
// are one segment. Its inputs and outputs lie in the first member's memory. It is immutable, so sessions share it.
class SplitPlan {
 public:
  // Where a value lies, in the memory of member `memory`.
  struct Location {
    enum class Kind : uint8_t { input, output, store, shared };
    Kind kind = Kind::store;
    int memory = 0;
    // Into the store, in bytes, or else the number of the input, the output or the shared storage.
    int64_t position = 0;
    int64_t bytes = 0;
  };
  struct Segment {
    int member = 0;
    std::unique_ptr<const Plan> plan;
    // The locations of its inputs, and then of its outputs.
    std::vector<int> locations;
  };

  // All on the first member. `is_exact` is for a stage that decides a shape.
  SplitPlan(Graph graph, ConstantPool& constants, const Team& team, bool is_exact);
  // For a graph that has been through the passes.
  SplitPlan(Graph graph, Assignment assignment, ConstantPool& constants, const Team& team, bool is_exact);

  // Only its type and its shape mean something.
  const Node& output(size_t index) const { return is_whole() ? segments_[0].plan->output(index) : outputs_[index]; }
  size_t output_count() const { return is_whole() ? segments_[0].plan->graph().outputs.size() : outputs_.size(); }
  const std::vector<Segment>& segments() const { return segments_; }
  const MemoryUse& memory_use() const { return memory_use_; }
  // Why a part of the operation is on this member, or else empty.
  std::string reason(OperationId operation, int member) const;

  void reserve(Workspace& workspace) const;
  // Goes on until the accelerators have been given all their work.
  void begin(Workspace& workspace, Addresses inputs, Addresses outputs, const RunHooks& hooks) const {
    is_whole() ? workspace.run(segments_[0].member, *segments_[0].plan, inputs, outputs, hooks)
               : run_waves(0, first_late_wave_, workspace, inputs, outputs, hooks);
  }
  // Does the rest. Work may then still be under way on the first member's accelerator, but on no other.
  void end(Workspace& workspace, Addresses inputs, Addresses outputs, const RunHooks& hooks) const {
    if (!is_whole()) run_waves(first_late_wave_, waves_.size(), workspace, inputs, outputs, hooks);
  }
  void run(Workspace& workspace, Addresses inputs, Addresses outputs, const RunHooks& hooks) const {
    begin(workspace, inputs, outputs, hooks);
    end(workspace, inputs, outputs, hooks);
  }

 private:
  friend class Splitter;
  struct Wave {
    // From one location to another, before the segments run.
    std::vector<std::pair<int, int>> transfers;
    // The shared locations that the host's segments use.
    std::vector<std::pair<int, Access>> mappings;
    // One past its last segment. Those of accelerators come first.
    size_t end = 0;
  };

  bool is_whole() const { return waves_.empty(); }
  void run_waves(size_t first, size_t last, Workspace& workspace, Addresses inputs, Addresses outputs,
                 const RunHooks& hooks) const;

  std::vector<Segment> segments_;
  std::vector<Wave> waves_;
  // From here on, only the host computes.
  size_t first_late_wave_ = 0;
  std::vector<Location> locations_;
  std::vector<Node> outputs_;
  MemoryUse memory_use_;
  decltype(Assignment::reasons) reasons_;
  std::string note_;
};

}  // namespace tercel

// What a device must offer to run a graph.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "graph/graph.hpp"

namespace tercel {

// Where a value lies: in the block of memory that belongs to node `block`.
struct Place {
  NodeId block = 0;
  Strided layout;
};

// A graph in which every value has a place, such that views and most concatenations need no work.
struct PlacedGraph {
  Graph graph;
  std::vector<Place> places;
  std::vector<int> uses;
  // The nodes that compute something, in order.
  std::vector<NodeId> work;
};

// The memory of one run. On an accelerator, these are its addresses.
struct Frame {
  // By node. Two more entries come first, for kernels that hold every address as a block and an offset.
  std::byte* const* blocks = nullptr;
  static constexpr NodeId null_block = -2;
  static constexpr NodeId scratch_block = -1;
  // Each thread has the same part of it in every step, so that no line of it moves between cores.
  std::byte* scratch = nullptr;
  int64_t thread_scratch_bytes = 0;

  std::byte* scratch_of(int thread) const { return scratch + thread * thread_scratch_bytes; }
  Array array(DType type, const Place& place) const { return {type, place.layout, blocks[place.block]}; }
};

// Immutable, so that sessions can share it. A run allocates nothing.
class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual void run(const Frame& frame) const = 0;
};

// What a step cannot avoid doing.
struct Work {
  int64_t multiplies = 0;
  // How many of those are of integers.
  int64_t integer_multiplies = 0;
  int64_t bytes = 0;
};

struct Step {
  std::unique_ptr<const Kernel> kernel;
  NodeId output = 0;
  // The values that the kernel reads through the frame. A constant that it holds in packed form is not one.
  std::vector<NodeId> reads;
  // Those of `reads` of which the kernel needs an element only to compute the output's element at the same coordinates.
  std::vector<NodeId> overwritable;
  // For each thread.
  int64_t scratch_bytes = 0;
  Work work;
  std::string description;
};

class Backend {
 public:
  virtual ~Backend() = default;
  // "cpu (avx2)"
  virtual std::string description() const = 0;
  // Equal for backends that can run each other's plans.
  virtual std::string plan_key() const;
  virtual int threads() const = 0;
  // Whether graphs go through the passes first.
  virtual bool optimises() const = 0;

  static constexpr int result = -1;
  // Whether the kernel for `node` can have input number `operand`, or its `result`, laid out like this. Dense must do.
  // A Copy takes any layout, and is not asked about.
  virtual bool accepts(const Graph& graph, const Node& node, int operand, const Strided& layout) const = 0;
  // Steps that do all of `placed.work`. One may take several nodes if only it reads all but the last. They may refer
  // to `placed`, which outlives them.
  virtual std::vector<Step> compile(const PlacedGraph& placed) const = 0;
  // Runs the step to its end, and returns how long that took.
  virtual double timed_run(const Step& step, const Frame& frame) const;
  // The least time that this device needs for `work`.
  virtual double floor_seconds(const Work& work) const = 0;
  // For a stage that decides a shape, such as a predicted length, which the least rounding may change.
  virtual const Backend& exact() const { return *this; }
  // Whether it may round the operands of products.
  virtual bool rounds() const { return &exact() != this; }
  // Why it cannot run the node, or else empty. Each value of `placed` is dense, in a block of its own.
  virtual std::string refusal(const PlacedGraph& /*placed*/, NodeId /*id*/) const { return {}; }
};

// The bytes of the node's inputs and its result.
int64_t compulsory_bytes(const Graph& graph, NodeId id);

}  // namespace tercel

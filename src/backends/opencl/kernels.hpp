// The kernels for each primitive. A function here fills in what its template in kernels/ leaves open.
#pragma once

#include <optional>
#include <vector>

#include "backends/opencl/fusion.hpp"
#include "backends/opencl/schedule.hpp"
#include "backends/opencl/source.hpp"
#include "plan/backend.hpp"

namespace tercel::opencl {

// A node that is to become kernels.
class Task {
 public:
  // Without `fusion`, it stands alone.
  Task(const Target& target, const PlacedGraph& placed, NodeId id, const Fusion* fusion = nullptr)
      : target(target), node(fusion ? fusion->node(id) : placed.graph[id]), placed_(placed), id_(id), fusion_(fusion) {}

  // The node that gives input 0, if its work is left to this one.
  std::optional<Task> producer() const;
  Task inlined() const;

  // A constant goes to the device when first asked for, and stays for as long as the model needs it.
  Operand input(size_t index) const { return operand(node.inputs[index]); }
  Operand output() const { return operand(id_); }
  // Memory that only this node's kernels use. There are two such, and their blocks are no node's.
  Operand temporary(int number, DType type, const Dims& shape) const;
  // By their number, but only those that the expression reads are filled in.
  std::vector<Operand> expression_inputs() const;

  // These upload nothing.
  const Node& input_node(size_t index) const { return placed_.graph[node.inputs[index]]; }
  // As it lies in memory.
  DType input_type(size_t index) const { return stored_type(node.inputs[index]); }
  const Strided& input_layout(size_t index) const { return placed_.places[node.inputs[index]].layout; }
  // Null unless the input lies in a constant.
  const Constant* input_constant(size_t index) const;
  // The input's constant in the form that `pack` uploads. `form` tells it from others.
  Constant::Elements packed(size_t index, std::vector<int64_t> form,
                            const std::function<Constant::Elements()>& pack) const;

  Target target;
  const Node& node;

 private:
  Operand operand(NodeId id) const;
  DType stored_type(NodeId id) const;

  const PlacedGraph& placed_;
  NodeId id_;
  const Fusion* fusion_;
};

// Whether the node's kernels take this operand, or its result, with any strides. Otherwise it must be dense.
bool takes_any_strides(const Graph& graph, const Node& node, int operand);
// To be launched in order.
std::vector<KernelSource> kernels_for(const Task& task);

// The operand's elements as integers of their size, which any device can move.
Operand as_bits(Operand operand);
// Its last axis as uint32, which needs it to be in vectors of that size.
Operand as_words(Operand operand);
// A dense operand under another shape.
Operand reshaped(Operand operand, const Dims& shape);
// The width of vectors along an axis of this size.
inline int64_t width_for(int64_t size) { return size % 4 == 0 ? 4 : 1; }

bool uses_tensor_cores(const Target& target);

// Blocks that are not aligned as those of a frame are copied an element at a time.
KernelSource copy_kernel(const Target& target, const Operand& from, const Operand& to, bool is_aligned = true);

KernelSource kernel_for(const Task& task, const Copy& copy);
KernelSource kernel_for(const Task& task, const Map& map);
KernelSource kernel_for(const Task& task, const Lookup& lookup);
KernelSource kernel_for(const Task& task, const Random& random);
KernelSource kernel_for(const Task& task, const Gather& gather);
// Changes the output, which holds a copy of the first input.
KernelSource kernel_for(const Task& task, const Scatter& scatter);
KernelSource kernel_for(const Task& task, const NonZero& non_zero);
KernelSource kernel_for(const Task& task, const Suppress& rule);

Product product_of(const Task& task);
std::vector<KernelSource> kernel_for(const Task& task, const Dot& dot);
KernelSource kernel_for(const Task& task, const Depthwise& depthwise);
KernelSource kernel_for(const Task& task, const Pool& pool);
KernelSource kernel_for(const Task& task, const Resize& resize);

KernelSource kernel_for(const Task& task, const Reduce& reduce);
KernelSource kernel_for(const Task& task, const ArgExtreme& extreme);
KernelSource kernel_for(const Task& task, const Softmax& softmax);
KernelSource kernel_for(const Task& task, const RunningSum& sum);
std::vector<KernelSource> kernel_for(const Task& task, const Sort& sort);
KernelSource kernel_for(const Task& task, const Normalize& rule);
KernelSource kernel_for(const Task& task, const Attention& rule);
KernelSource kernel_for(const Task& task, const Recurrent& rule);

}  // namespace tercel::opencl

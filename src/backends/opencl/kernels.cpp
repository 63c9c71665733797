#include "backends/opencl/kernels.hpp"

#include <utility>

#include "backends/opencl/context.hpp"

namespace tercel::opencl {
namespace {

Constant::Elements packed_for(const Context& context, const Constant& constant, std::vector<int64_t> form,
                              const std::function<Constant::Elements()>& pack) {
  // Other backends' packings begin with small numbers.
  form.insert(form.begin(), (int64_t{1} << 62U) + context.serial());
  return constant.packed(form, pack);
}

void append(std::vector<KernelSource>& to, KernelSource kernel) { to.push_back(std::move(kernel)); }
void append(std::vector<KernelSource>& to, std::vector<KernelSource> kernels) {
  std::ranges::move(kernels, std::back_inserter(to));
}

bool is_window(const Node& node) { return node.integer_sum() || node.as<Pool>() || node.as<Resize>(); }

}  // namespace

std::optional<Task> Task::producer() const {
  if (!fusion_ || !node.as<Dot>() || !fusion_->is_absorbed(node.inputs[0])) return std::nullopt;
  return Task(target, placed_, node.inputs[0], fusion_);
}

Task Task::inlined() const {
  Task task = *this;
  task.target.is_inlined = true;
  return task;
}

Operand Task::temporary(int number, DType type, const Dims& shape) const {
  return {type, Strided::dense(shape), placed_.graph.size() * (1 + number) + id_};
}

DType Task::stored_type(NodeId id) const {
  return fusion_ && fusion_->is_narrow(placed_.places[id].block) ? DType::float16 : placed_.graph[id].type;
}

Operand Task::operand(NodeId id) const {
  const Place& place = placed_.places[id];
  Operand operand{stored_type(id), place.layout, place.block};
  const Node& holder = placed_.graph[place.block];
  if (const Known* known = holder.as<Known>()) {
    const auto upload = [&] { return target.context.constant(known->constant->elements().get(), holder.bytes()); };
    operand.constant = packed_for(target.context, *known->constant, {}, upload);
  }
  return operand;
}

std::vector<Operand> Task::expression_inputs() const {
  std::vector<Operand> inputs(node.inputs.size());
  for (const Instruction& step : node.expression) {
    if (step.op == Op::input) inputs[step.arguments[0]] = input(step.arguments[0]);
  }
  return inputs;
}

const Constant* Task::input_constant(size_t index) const {
  const Known* known = placed_.graph[placed_.places[node.inputs[index]].block].as<Known>();
  return known ? known->constant.get() : nullptr;
}

Constant::Elements Task::packed(size_t index, std::vector<int64_t> form,
                                const std::function<Constant::Elements()>& pack) const {
  return packed_for(target.context, *input_constant(index), std::move(form), pack);
}

Operand as_bits(Operand operand) {
  const int64_t size = size_of(operand.type);
  operand.type = size == 1 ? DType::uint8 : size == 2 ? DType::uint16 : size == 4 ? DType::int32 : DType::int64;
  return operand;
}

Operand as_words(Operand operand) {
  const int64_t each = 4 / size_of(operand.type);
  Strided& layout = operand.layout;
  for (int axis = 0; axis + 1 < layout.rank(); ++axis) layout.strides[axis] /= each;
  layout.shape[layout.rank() - 1] /= each;
  layout.offset /= each;
  operand.type = DType::uint32;
  return operand;
}

Operand reshaped(Operand operand, const Dims& shape) {
  operand.layout = {shape, Strided::dense(shape).strides, operand.layout.offset};
  return operand;
}

bool uses_tensor_cores(const Target& target) {
  return target.precision == Precision::fast && target.context.properties().has_tensor && target.largest_group >= 32;
}

bool takes_any_strides(const Graph& graph, const Node& node, int operand) {
  if (node.as<Dot>() && operand == 1) {
    // Taps and depth must form one axis, which packing sees to for a constant.
    const Node& weights = graph[node.inputs[1]];
    return weights.shape.slice(2, 4).count() == 1 || (weights.as<View>() && graph[weights.inputs[0]].as<Known>());
  }
  return node.as<Map>() || node.as<Lookup>() || node.as<Attention>() || is_window(node);
}

std::vector<KernelSource> kernels_for(const Task& task) {
  const Node& node = task.node;
  if (!node.expression.empty() && !node.as<Map>() && !is_window(node))
    unsupported("OpenCL cannot apply an expression to ", node.primitive_name());
  std::vector<KernelSource> kernels;
  if (task.node.as<Scatter>()) kernels.push_back(copy_kernel(task.target, task.input(0), task.output()));
  const auto add = [&](const auto& primitive) {
    if constexpr (requires { kernel_for(task, primitive); }) {
      append(kernels, kernel_for(task, primitive));
    } else {
      unsupported("OpenCL has no kernel for ", task.node.primitive_name());
    }
  };
  std::visit(add, task.node.primitive);
  return kernels;
}

}  // namespace tercel::opencl

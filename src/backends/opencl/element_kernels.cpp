// The primitives that compute, move or pick single elements.
#include <algorithm>

#include "backends/opencl/context.hpp"
#include "backends/opencl/expression.hpp"
#include "backends/opencl/kernels.hpp"
#include "tensor/element.hpp"

namespace tercel::opencl {
namespace {

// Gives the output, and the inputs that are filled in, as few axes as they can all have. There is at least one.
void coalesce(std::span<Operand> inputs, Operand& output) {
  const Dims shape = output.layout.shape;
  std::vector<Strided*> layouts{&output.layout};
  for (Operand& input : inputs) {
    if (input.layout.rank() == shape.rank()) layouts.push_back(&input.layout);
  }
  for (Strided* layout : layouts) {
    for (int axis = 0; axis < shape.rank(); ++axis) layout->strides[axis] *= layout->shape[axis] == 1 ? 0 : 1;
    layout->shape = shape;
  }
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const auto continues = [&](const Strided* layout) {
      return axis + 1 < layout->rank() && layout->strides[axis] == layout->strides[axis + 1] * layout->shape[axis + 1];
    };
    if (shape[axis] > 1 && !std::ranges::all_of(layouts, continues)) continue;
    for (Strided* layout : layouts) {
      if (shape[axis] > 1) layout->shape[axis + 1] *= shape[axis];
      layout->shape.erase(axis);
      layout->strides.erase(axis);
    }
  }
  for (Strided* layout : layouts) {
    if (layout->rank() == 0) *layout = {{1}, {0}, layout->offset};
  }
}

KernelSource map_kernel(const Target& target, const Expression& expression, std::vector<Operand> inputs, Operand output,
                        bool allows_vectors) {
  if (!target.is_inlined) coalesce(inputs, output);
  KernelSource source(target, {"map"});
  source.set_width(allows_vectors ? width_for(output.layout.shape.back()) : 1);
  source.cover(output.layout.shape);
  define_finish(source, expression, inputs, output);
  return source;
}

// Fills in indices.cl for input 1, which picks along `axis` of input 0.
void define_indices(KernelSource& source, const Task& task, int axis) {
  const Dims& shape = task.input_node(0).shape;
  const int64_t count = task.input_node(1).shape.count();
  source.input("indices", reshaped(task.input(1), {count}));
  source.number("length", shape[axis]);
  bool is_checked = true;
  if (const Constant* constant = task.input_constant(1)) {
    const Constant::Elements elements = constant->elements();
    const auto* first = reinterpret_cast<const int64_t*>(elements.get()) + task.input_layout(1).offset;
    is_checked =
        std::any_of(first, first + count, [&](int64_t index) { return index < -shape[axis] || index >= shape[axis]; });
  }
  source.define("IS_CHECKED", int64_t{is_checked});
  if (!is_checked) return;
  const Constant::Elements fault = task.target.context.zeros(12);
  source.output("fault", {.type = DType::int32, .layout = Strided::dense({3}), .constant = fault});
  source.fault = fault;
  source.fault_range = text("axis ", axis, " of ", shape);
}

}  // namespace

KernelSource copy_kernel(const Target& target, const Operand& from, const Operand& to, bool is_aligned) {
  const Operand bits = as_bits(from);
  KernelSource source = map_kernel(target, {{Op::input, bits.type}}, {bits}, as_bits(to), is_aligned);
  source.description = "copy";
  return source;
}

KernelSource kernel_for(const Task& task, const Copy& /*copy*/) {
  return copy_kernel(task.target, task.input(0), task.output());
}

KernelSource kernel_for(const Task& task, const Map& /*map*/) {
  const Expression& expression = task.node.expression;
  return map_kernel(task.target, expression, task.expression_inputs(), task.output(), fits_float32(expression));
}

KernelSource kernel_for(const Task& task, const Lookup& /*lookup*/) {
  Operand x = as_bits(task.input(0));
  Operand y = as_bits(task.output());
  coalesce({&x, 1}, y);
  KernelSource source(task.target, {"lookup"});
  source.set_width(width_for(y.layout.shape.back()));
  source.cover(y.layout.shape);
  source.input("x", x, source.width());
  source.input("table", as_bits(task.input(1)));
  source.define("HERE", "x_at(", coordinates(x.layout.rank()), ")");
  define_finish(source, {}, {}, y);
  return source;
}

KernelSource kernel_for(const Task& task, const Random& /*random*/) {
  const Dims shape{task.node.shape.count()};
  KernelSource source(task.target, {"random"});
  source.set_width(1);
  source.cover(shape);
  source.input("key", reshaped(task.input(0), {1}));
  source.output("y", reshaped(task.output(), shape));
  return source;
}

KernelSource kernel_for(const Task& task, const Gather& gather) {
  const Dims& shape = task.input_node(0).shape;
  const int64_t outer = shape.slice(0, gather.axis).count();
  const int64_t inner = shape.slice(gather.axis + 1, shape.rank()).count();
  const Dims picked{outer, task.node.shape.count() / outer / inner, inner};
  KernelSource source(task.target, {"indices", "gather"});
  source.set_width(gather.by_element ? 1 : width_for(inner));
  source.define("ENTRY", gather.by_element ? "(c0 * n1 + c1) * n2 + c2" : "c1");
  source.cover(picked);
  define_indices(source, task, gather.axis);
  source.input("x", reshaped(as_bits(task.input(0)), {outer, shape[gather.axis], inner}), source.width());
  define_finish(source, {}, {}, reshaped(as_bits(task.output()), picked));
  return source;
}

KernelSource kernel_for(const Task& task, const Scatter& scatter) {
  const int64_t rows = task.node.shape[0];
  const int64_t inner = task.node.shape.count() / rows;
  const int64_t count = task.input_node(1).shape.count();
  const auto as_rows = [&](const Operand& operand, int64_t height) {
    return reshaped(scatter.combine == Op::input ? as_bits(operand) : operand, {height, inner});
  };
  KernelSource source(task.target, {"indices", "scatter"});
  source.set_width(1);
  source.cover({inner});
  define_indices(source, task, 0);
  source.number("count", count);
  source.input("updates", as_rows(task.input(2), count));
  source.output("y", as_rows(task.output(), rows));
  source.define("COMBINE(a, b)", combination(scatter.combine, task.node.type));
  return source;
}

KernelSource kernel_for(const Task& task, const NonZero& /*non_zero*/) {
  const Dims& shape = task.input_node(0).shape;
  KernelSource source(task.target, {"non_zero"});
  source.set_groups(1, task.target.largest_group);
  source.reserve_local(4 * source.group());
  source.number("count", shape.count());
  source.number("room", task.node.shape[0]);
  source.input("x", reshaped(task.input(0), {shape.count()}));
  source.output("y", task.output());
  source.define("RANK", shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) source.number(text('n', axis), shape[axis]);
  source.define("SIZES", joined(shape.rank(), ", ", [](const std::string& axis) { return "n" + axis; }));
  return source;
}

KernelSource kernel_for(const Task& task, const Suppress& rule) {
  const Dims& scores = task.input_node(1).shape;
  KernelSource source(task.target, {"parts", "suppress"});
  source.set_groups(1, task.target.largest_group);
  source.reserve_local(4 * source.group());
  source.number("across", 1);
  source.number("parts", source.group());
  source.number("count", scores[1]);
  source.number("candidates", scores.count());
  source.number("room", task.node.shape.count());
  source.number("most_per_class", std::clamp<int64_t>(rule.most_per_class, 0, scores[1]));
  source.define("OVERLAP", source.literal(rule.overlap, DType::float32));
  source.define("LEAST_SCORE", source.literal(rule.least_score, DType::float32));
  source.input("boxes", task.input(0));
  source.input("scores", reshaped(task.input(1), {scores.count()}));
  source.output("y", reshaped(task.output(), {task.node.shape.count()}));
  return source;
}

}  // namespace tercel::opencl

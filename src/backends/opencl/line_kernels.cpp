// The primitives that work along an axis, and recurrent cells.
#include <algorithm>
#include <bit>
#include <limits>

#include "backends/opencl/context.hpp"
#include "backends/opencl/expression.hpp"
#include "backends/opencl/kernels.hpp"
#include "base/arithmetic.hpp"
#include "tensor/element.hpp"

namespace tercel::opencl {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

int64_t power_of_two_from(int64_t count) { return static_cast<int64_t>(std::bit_ceil<uint64_t>(count)); }

// Input 0 as [outer, length, inner], where the length spans axes `first` up to, but without, `last`.
Dims lines_of(const Task& task, int first, int last) {
  const Dims& shape = task.input_node(0).shape;
  return {shape.slice(0, first).count(), shape.slice(first, last).count(), shape.slice(last, shape.rank()).count()};
}

// Adds x and y, of which y has one element for each line if it `shrinks`.
void add_ends(KernelSource& source, const Task& task, const Dims& lines, bool shrinks) {
  source.number("length", lines[1]);
  source.input("x", reshaped(task.input(0), lines));
  source.output("y", reshaped(task.output(), {lines[0], shrinks ? 1 : lines[1], lines[2]}));
}

// A kernel that begins with lines.cl. A line is cut into parts until the device is full, and neighbouring items read
// neighbouring elements.
KernelSource line_kernel(const Task& task, std::string_view body, const Dims& lines, bool shrinks) {
  constexpr int64_t longest_part = 1024;  // which bounds the rounding of a sum
  const int64_t count = lines[0] * lines[2];
  const int64_t group = task.target.largest_group;
  const int64_t filling =
      static_cast<int64_t>(std::bit_floor<uint64_t>(task.target.context.properties().compute_units * group / count));
  const int64_t wanted = std::max({filling, lines[1] / longest_part, int64_t{lines[2] == 1 ? 32 : 1}});
  const int64_t parts = power_of_two_from(std::min({group, wanted, lines[1] / 4}));
  KernelSource source(task.target, {"parts", "lines", body});
  source.set_groups(ceil_div(count, group / parts), group);
  source.reserve_local(8 * group);
  source.number("parts", parts);
  source.number("across", lines[2] == 1 ? 1 : group / parts);
  source.number("lines", count);
  source.number("inner", lines[2]);
  add_ends(source, task, lines, shrinks);
  return source;
}

}  // namespace

KernelSource kernel_for(const Task& task, const Reduce& reduce) {
  const DType type = task.input_node(0).type;
  const bool is_extreme = reduce.kind == Reduction::min || reduce.kind == Reduction::max;
  const auto [lowest, highest] = is_float(type)           ? std::pair(-infinity, infinity)
                                 : type == DType::boolean ? std::pair(0.0, 1.0)
                                                          : integer_range(type);
  const auto [op, identity] = reduce.kind == Reduction::min       ? std::pair(Op::min, highest)
                              : reduce.kind == Reduction::max     ? std::pair(Op::max, lowest)
                              : reduce.kind == Reduction::product ? std::pair(Op::multiply, 1.0)
                                                                  : std::pair(Op::add, 0.0);
  const DType total = type == DType::float16 ? DType::float32 : is_extreme || is_float(type) ? type : DType::int64;
  KernelSource source = line_kernel(task, "reduce", lines_of(task, reduce.first, reduce.last), true);
  source.define("total_t", register_type(total));
  source.define("IDENTITY", source.literal(identity, total));
  source.define("COMBINE(a, b)", combination(op, total));
  const char* mean = total == DType::float32 ? "exact_quotient(total, length)"
                     : is_float(total)       ? "total / length"
                                             : "(ulong)total / max(length, 1)";
  source.define("RESULT", reduce.kind == Reduction::mean ? mean : "total");
  return source;
}

KernelSource kernel_for(const Task& task, const ArgExtreme& extreme) {
  KernelSource source = line_kernel(task, "arg_extreme", lines_of(task, extreme.axis, extreme.axis + 1), true);
  source.define("BEATS", extreme.largest ? ">" : "<");
  source.define("BREAKS_TIE", extreme.last_of_equals ? ">" : "<");
  return source;
}

KernelSource kernel_for(const Task& task, const Softmax& softmax) {
  return line_kernel(task, "softmax", lines_of(task, softmax.axis, softmax.axis + 1), false);
}

KernelSource kernel_for(const Task& task, const Normalize& rule) {
  const int rank = task.node.shape.rank();
  KernelSource source = line_kernel(task, "normalize", lines_of(task, rank - 1, rank), false);
  source.define("CENTRES", int64_t{rule.centres});
  source.define("EPSILON", source.literal(rule.epsilon, DType::float32));
  source.input("scale", task.input(1));
  source.input("shift", task.input(2));
  return source;
}

KernelSource kernel_for(const Task& task, const RunningSum& sum) {
  const Dims lines = lines_of(task, sum.axis, sum.axis + 1);
  KernelSource source(task.target, {"running_sum"});
  source.set_width(1);
  source.cover({lines[0], lines[2]});
  source.define("COMBINE(a, b)", combination(Op::add, task.node.type));
  add_ends(source, task, lines, false);
  return source;
}

std::vector<KernelSource> kernel_for(const Task& task, const Sort& sort) {
  constexpr int64_t runs_merged = 32;
  const Dims& shape = task.node.shape;
  const Dims lines = lines_of(task, shape.rank() - 1, shape.rank());
  const Dims places{lines[0], lines[1]};
  std::vector<KernelSource> passes;
  for (int64_t run = 1; passes.empty() || run < lines[1]; run *= runs_merged) {
    const int pass = static_cast<int>(passes.size());
    const bool is_last = run * runs_merged >= lines[1];
    KernelSource& source = passes.emplace_back(KernelSource(task.target, {"sort"}));
    source.set_width(1);
    source.cover(places);
    source.define("DESCENDING", int64_t{sort.descending});
    source.numbers({{"length", lines[1]},
                    {"count", is_last ? shape.back() : lines[1]},
                    {"run", run},
                    {"span", is_last ? lines[1] : run * runs_merged}});
    source.input("x", reshaped(task.input(0), lines));
    if (pass > 0) source.input("order", task.temporary(1 - pass % 2, DType::int32, places));
    source.define("ORDER(i)", pass > 0 ? "order[order_at(c0, i)]" : "(i)");
    source.output("y", is_last ? reshaped(task.output(), {lines[0], shape.back()})
                               : task.temporary(pass % 2, DType::int32, places));
  }
  return passes;
}

KernelSource kernel_for(const Task& task, const Recurrent& rule) {
  KernelSource source(task.target, {"recurrent"});
  source.set_groups(task.node.shape[1], task.target.largest_group);
  source.numbers({{"steps", task.input_node(0).shape[0]}, {"units", task.node.shape[2]}});
  source.define("GATES", gate_count(rule.cell));
  source.define("LIMIT", source.literal(rule.limit, DType::float32));
  source.input("x", task.input(0));
  source.input("weights", task.input(1));
  source.input("first_h", task.input(2));
  if (rule.cell != Cell::plain) source.input(rule.cell == Cell::gru ? "bias" : "first_c", task.input(3));
  source.output("y", task.output());
  return source;
}

}  // namespace tercel::opencl

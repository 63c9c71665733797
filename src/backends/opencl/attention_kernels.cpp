#include <algorithm>
#include <array>

#include "backends/opencl/context.hpp"
#include "backends/opencl/expression.hpp"
#include "backends/opencl/kernels.hpp"

namespace tercel::opencl {
namespace {

constexpr std::array operand_names{"queries", "keys", "values"};

// A work-group takes this many rows and columns of one head's result.
void set_tile(KernelSource& source, const Dims& shape, int64_t rows, int64_t columns, int64_t group) {
  const int64_t row_tiles = ceil_div(shape[1], rows);
  const int64_t column_tiles = ceil_div(shape[3], columns);
  source.set_groups(shape[0] * shape[2] * row_tiles * column_tiles, group);
  source.numbers({{"row_tiles", row_tiles}, {"column_tiles", column_tiles}});
}

KernelSource plain_kernel(const Task& task) {
  const int64_t group = std::min<int64_t>(task.target.largest_group, 128);
  const int64_t rows = std::min<int64_t>(group, 8);
  const int64_t terms = width_for(task.input_node(1).shape[3]);
  KernelSource source(task.target, {"parts", "attention"});
  source.set_width(width_for(task.node.shape[3]));
  set_tile(source, task.node.shape, rows, group / rows * source.width(), group);
  source.reserve_local(4 * (group + rows * (group + 1)));
  source.define("ROWS", rows);
  source.define("TERMS", terms);
  source.define("across", 1);
  source.define("parts", group / rows);
  for (size_t input = 0; input < 3; ++input)
    source.input(operand_names[input], task.input(input), input < 2 ? terms : source.width());
  return source;
}

// Nine vectors for each item.
int64_t tensor_local_bytes(const Target& target) { return 144 * target.largest_group; }

bool suits_tensor_cores(const Task& task) {
  constexpr int64_t deepest = 128;  // for the registers
  const int64_t depth = task.input_node(1).shape[3];
  return uses_tensor_cores(task.target) && depth % 8 == 0 && depth <= deepest && task.node.shape[3] % 8 == 0 &&
         tensor_local_bytes(task.target) < task.target.context.properties().local_bytes;
}

// The warps of a work-group split the keys among them for as long as the device has units to spare.
KernelSource tensor_kernel(const Task& task) {
  const Dims& shape = task.node.shape;
  const int64_t warps = task.target.largest_group / 32;
  const auto groups = [&](int64_t rows) {
    return shape[0] * shape[2] * ceil_div(shape[1], rows) * ceil_div(shape[3], 64);
  };
  int64_t rows = 16;
  while (rows < std::min(16 * warps, shape[1]) && groups(rows) > task.target.context.properties().compute_units)
    rows *= 2;
  KernelSource source(task.target, {"attention_tensor"});
  source.description = "attention tensor";
  source.set_width(4);
  set_tile(source, shape, rows, 64, task.target.largest_group);
  source.reserve_local(tensor_local_bytes(task.target));
  source.number("parts", 16 * warps / rows);
  source.define("STEPS", ceil_div(task.input_node(1).shape[3], tensor_step));
  for (size_t input = 0; input < 3; ++input) {
    const Operand operand = task.input(input);
    const bool has_words = operand.type == DType::float16 && is_in_vectors(operand.layout, 8);
    const std::string name = operand_names[input];
    const auto load = [&](const char* last) { return text(name, "_load(", name, "_at(a, b, c, ", last, "))"); };
    source.input(name, has_words ? as_words(operand) : operand, 4);
    source.define(name + "_eight(a, b, c, d)",
                  has_words ? load("(d) >> 1") : text("eight_halves(", load("d"), ", ", load("(d) + 4"), ')'));
  }
  return source;
}

}  // namespace

KernelSource kernel_for(const Task& task, const Attention& rule) {
  const Dims& shape = task.node.shape;
  const Dims& keys = task.input_node(1).shape;
  KernelSource source = suits_tensor_cores(task) ? tensor_kernel(task) : plain_kernel(task);
  source.define("HAS_BIAS", int64_t{task.node.inputs.size() > 3});
  source.define("ZEROES_NAN", int64_t{rule.zeroes_nan});
  source.define("SCALE", source.literal(rule.scale, DType::float32));
  source.numbers({{"rows", shape[1]},
                  {"heads", shape[2]},
                  {"columns", shape[3]},
                  {"count", keys[1]},
                  {"depth", keys[3]},
                  {"sharing", shape[2] / keys[2]},
                  {"horizon", std::min(rule.horizon, keys[1])}});
  if (task.node.inputs.size() > 3) source.input("bias", task.input(3));
  define_finish(source, {}, {}, task.output());
  return source;
}

}  // namespace tercel::opencl

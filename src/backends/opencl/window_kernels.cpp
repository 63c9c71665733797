// The primitives that move a window over an image.
#include <algorithm>
#include <cmath>

#include "backends/opencl/context.hpp"
#include "backends/opencl/expression.hpp"
#include "backends/opencl/kernels.hpp"
#include "backends/opencl/schedule.hpp"
#include "base/arithmetic.hpp"
#include "tensor/element.hpp"

namespace tercel::opencl {
namespace {

// Fills in taps.cl.
void define_taps(KernelSource& source, const Task& task, const Window& window) {
  bool is_padded = false;
  for (int i = 0; i < 2; ++i) {
    const WindowAxis& axis = window[i];
    const std::string name = i == 0 ? "row" : "column";
    const int64_t size = task.input_node(0).shape[i + 1];
    const int64_t end = (task.node.shape[i + 1] - 1) * axis.stride + axis.reach() - axis.before;
    source.numbers({{name + "_count", size},
                    {name + "_taps", axis.size},
                    {name + "_stride", axis.stride},
                    {name + "_dilation", axis.dilation},
                    {name + "_before", axis.before}});
    if (task.node.as<Pool>()) source.number(name + "_after", axis.after);
    axis.spread > 1 ? source.number(name + "_spread", axis.spread) : source.define(name + "_spread", 1);
    is_padded |= axis.before > 0 || end > size || axis.spread > 1;
  }
  source.define("IS_PADDED", int64_t{is_padded});
  source.description += text(' ', window[0].size, 'x', window[1].size);
}

// Fills in sums.cl.
void define_sums(KernelSource& source, const Task& task, const Operand& weights) {
  const bool is_half = weights.type == DType::float16;
  source.input("weights", is_half ? as_bits(weights) : weights, source.width());
  source.define("WIDEN_WEIGHT", is_half ? "WIDE(half_of)" : "");
  const DType image = task.input_node(0).type;
  const IntegerSum& integer = *task.node.integer_sum();
  source.define("IS_INTEGER", int64_t{!is_float(image)});
  source.define("IS_SCALED", int64_t{integer.is_scaled});
  source.define("SUM", image == DType::float64 ? "double"
                       : is_float(image)       ? "float"
                       : image == DType::int16 ? "ulong"
                                               : "uint");
  source.input("bias", task.input(2), source.width());
  if (integer.is_scaled) source.input("scales", task.input(3), source.width());
  if (!is_float(image)) source.numbers({{"image_zero", integer.image_zero}, {"weight_zero", integer.weight_zero}});
}

void finish_window(KernelSource& source, const Task& task) {
  define_finish(source, task.node.expression, task.expression_inputs(), task.output());
}

// One item for each vector of the output's channels.
KernelSource pixel_kernel(const Task& task, std::initializer_list<std::string_view> templates) {
  KernelSource source(task.target, templates);
  source.set_width(width_for(task.node.shape[3]));
  source.cover(task.node.shape);
  return source;
}

// Null if one of them is too large.
Constant::Elements upload_halves(Context& context, std::span<const float> floats) {
  constexpr float largest_half = 65504;
  if (std::ranges::any_of(floats, [](float x) { return std::abs(x) > largest_half; })) return nullptr;
  std::vector<Half> halves(floats.size());
  std::ranges::transform(floats, halves.begin(), [](float x) { return static_cast<Half>(x); });
  return context.constant(halves.data(), std::ssize(halves) * size_of(DType::float16));
}

// As [matrices, groups, taps * depth, outputs of a group]. Constants are packed in that order.
Operand dot_weights(const Task& task, int64_t groups) {
  Strided layout = task.input_layout(1);
  if (layout.strides[0] == 0) layout.shape[0] = 1;
  layout.shape[1] /= groups;
  layout.shape.insert(1, groups);
  layout.strides.insert(1, layout.strides[1] * layout.shape[2]);
  layout = layout.transposed({0, 1, 3, 4, 5, 2});
  const Dims flat{layout.shape[0], groups, layout.shape.slice(2, 5).count(), layout.shape[5]};
  const Constant* constant = task.input_constant(1);
  if (!constant) {
    Operand weights = task.input(1);
    weights.layout = {flat,
                      {layout.strides[0], layout.strides[1], task.input_layout(1).is_dense() ? 1 : layout.strides[4],
                       layout.strides[5]},
                      layout.offset};
    return weights;
  }

  const Strided dense = Strided::dense(layout.shape);
  const auto packed_as = [&](DType type) {
    std::vector<int64_t> form{static_cast<int64_t>(type), layout.offset};
    for (const Dims& numbers : {layout.shape, layout.strides}) form.insert(form.end(), numbers.begin(), numbers.end());
    const auto pack = [&] {
      const int64_t count = layout.shape.count();
      const int64_t bytes = count * size_of(constant->type());
      const Constant::Elements elements = constant->elements();
      const auto ordered = allocate_bytes(bytes);
      copy_elements({constant->type(), layout, const_cast<std::byte*>(elements.get())},
                    {constant->type(), dense, ordered.get()});
      if (type != DType::float16) return task.target.context.constant(ordered.get(), bytes);
      return upload_halves(task.target.context,
                           {reinterpret_cast<const float*>(ordered.get()), static_cast<size_t>(count)});
    };
    return Operand{.type = type, .layout = Strided::dense(flat), .constant = task.packed(1, std::move(form), pack)};
  };
  if (task.target.precision == Precision::fast && constant->type() == DType::float32) {
    if (Operand halves = packed_as(DType::float16); halves.constant) return halves;
  }
  return packed_as(constant->type());
}

void define_resampling(KernelSource& source, const std::string& name, const Resampling& table) {
  const auto add = [&]<class T>(const char* part, DType type, const std::vector<T>& values) {
    const int64_t count = std::ssize(values);
    const Constant::Elements memory = source.target().context.constant(values.data(), count * size_of(type));
    source.input(name + part, {.type = type, .layout = Strided::dense({count}), .constant = memory});
  };
  source.number(name + "_taps", table.taps);
  add("_firsts", DType::int32, table.first);
  add("_weights", DType::float32, table.weights);
}

}  // namespace

KernelSource kernel_for(const Task& task, const Dot& dot) {
  const Operand weights = dot_weights(task, dot.groups);
  const Dims& shape = task.node.shape;
  const int64_t matrices = weights.layout.shape[0];
  const int64_t depth = task.input_node(1).shape[4];
  const int64_t outputs = weights.layout.shape[3];
  const Product product{.count = matrices * dot.groups,
                        .pixels = shape.slice(0, 3).count() / matrices,
                        .outputs = outputs,
                        .taps = dot.window[0].size * dot.window[1].size,
                        .depth = depth,
                        .width = width_for(outputs),
                        .terms = width_for(depth),
                        .sum_bytes = size_of(task.input_node(2).type)};
  const Schedule schedule = choose_schedule(product, task.target);
  const int64_t pixel_tiles = schedule.pixel_tiles(product);
  const int64_t output_tiles = schedule.output_tiles(product);

  KernelSource source(task.target,
                      {"taps", "sums", "dot_tile", schedule.chunk > 0 ? "dot_staged" : "dot_direct", "dot"});
  source.set_width(product.width);
  source.set_groups(product.count * pixel_tiles * output_tiles, schedule.group());
  source.define("TERMS", product.terms);
  source.define("PIXELS", schedule.pixels);
  source.define("VECTORS", schedule.vectors);
  source.define("IS_SPLIT", int64_t{schedule.is_split});
  source.define("LOCAL_VECTORS",
                std::max(schedule.is_split ? schedule.pixels * schedule.group() : 0, schedule.staged_vectors()));
  if (schedule.chunk > 0) {
    source.define("CHUNK", schedule.chunk);
    source.define("TILE_PIXELS", schedule.down * schedule.pixels);
    source.define("TILE_VECTORS", schedule.across * schedule.vectors);
  }
  source.numbers({{"across", schedule.across},
                  {"down", schedule.down},
                  {"parts", schedule.parts},
                  {"pixel_tiles", pixel_tiles},
                  {"output_tiles", output_tiles},
                  {"groups", dot.groups},
                  {"pixels", product.pixels},
                  {"n1", shape[1]},
                  {"n2", shape[2]},
                  {"outputs", outputs},
                  {"depth", depth}});
  define_taps(source, task, dot.window);
  define_sums(source, task, weights);
  source.input("x", task.input(0), product.terms);
  finish_window(source, task);
  source.description +=
      text(" tile ", schedule.pixels, 'x', schedule.vectors * product.width, " group ", schedule.down, 'x',
           schedule.across, 'x', schedule.parts, schedule.chunk > 0 ? text(" chunk ", schedule.chunk) : "",
           weights.type == DType::float16 ? " float16" : "");
  return source;
}

KernelSource kernel_for(const Task& task, const Depthwise& depthwise) {
  KernelSource source = pixel_kernel(task, {"taps", "sums", "depthwise"});
  define_taps(source, task, depthwise.window);
  define_sums(source, task, task.input(1));
  source.input("x", task.input(0), source.width());
  finish_window(source, task);
  return source;
}

KernelSource kernel_for(const Task& task, const Pool& pool) {
  KernelSource source = pixel_kernel(task, {"taps", "pool"});
  define_taps(source, task, pool.window);
  source.define("IS_MAX", int64_t{pool.kind == Pooling::max});
  source.define("COUNTS_PADDING", int64_t{pool.kind == Pooling::padded_average});
  source.define("SUM", is_float(task.input_node(0).type) ? "float" : "long");
  source.input("x", task.input(0), source.width());
  finish_window(source, task);
  return source;
}

KernelSource kernel_for(const Task& task, const Resize& resize) {
  const bool only_picks = resize.rows.taps * resize.columns.taps == 1;
  const bool only_moves = only_picks && task.node.expression.empty();
  KernelSource source = pixel_kernel(task, {"resize"});
  source.define("ONLY_PICKS", int64_t{only_picks});
  define_resampling(source, "row", resize.rows);
  define_resampling(source, "column", resize.columns);
  source.input("x", only_moves ? as_bits(task.input(0)) : task.input(0), source.width());
  only_moves ? define_finish(source, {}, {}, as_bits(task.output())) : finish_window(source, task);
  return source;
}

}  // namespace tercel::opencl

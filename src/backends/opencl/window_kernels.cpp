// The windows that keep channels apart.
#include "backends/opencl/context.hpp"
#include "backends/opencl/expression.hpp"
#include "backends/opencl/weights.hpp"
#include "backends/opencl/windows.hpp"
#include "tensor/element.hpp"

namespace tercel::opencl {
namespace {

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

bool is_of_words(const Task& task) {
  const auto holds = [](DType type, int32_t zero) {
    return size_of(type) == 1 && zero >= integer_range(type).first && zero <= integer_range(type).second;
  };
  const IntegerSum& integer = *task.node.integer_sum();
  return holds(task.input_node(0).type, integer.image_zero) && holds(task.input_node(1).type, integer.weight_zero) &&
         task.input_constant(1) && task.input_node(1).shape.back() % 4 == 0 && is_in_vectors(task.input_layout(0), 4);
}

void define_taps(KernelSource& source, const Window& window, const Dims& image, const Dims& result) {
  constexpr int64_t most_unrolled = 49;
  bool is_padded = false;
  for (int i = 0; i < 2; ++i) {
    const WindowAxis& axis = window[i];
    const std::string name = i == 0 ? "row" : "column";
    const int64_t size = image[i + 1];
    const int64_t end = (result[i + 1] - 1) * axis.stride + axis.reach() - axis.before;
    source.numbers({{name + "_count", size},
                    {name + "_taps", axis.size},
                    {name + "_stride", axis.stride},
                    {name + "_dilation", axis.dilation},
                    {name + "_before", axis.before}});
    axis.spread > 1 ? source.number(name + "_spread", axis.spread) : source.define(name + "_spread", 1);
    is_padded |= axis.before > 0 || end > size || axis.spread > 1;
  }
  source.define("IS_PADDED", int64_t{is_padded});
  const bool unrolls = source.target().is_specialised && window[0].size * window[1].size <= most_unrolled;
  source.define("UNROLL_TAPS", unrolls ? "UNROLLED" : "");
  source.description += text(' ', window[0].size, 'x', window[1].size);
}

void define_sums(KernelSource& source, const Task& task, bool has_words) {
  const auto sign = [&](size_t input) { return is_unsigned(task.input_node(input).type) ? "u" : "s"; };
  if (has_words) source.define("BYTE_PRODUCTS", "bytes_", sign(0), sign(1));
  const DType image = task.input_node(0).type;
  const IntegerSum& integer = *task.node.integer_sum();
  source.define("IS_INTEGER", int64_t{!is_float(image)});
  source.define("IS_SCALED", int64_t{integer.is_scaled});
  source.define("SUM", is_float(image) ? register_type(image) : image == DType::int16 ? "ulong" : "uint");
  source.input("bias", task.input(2), source.width());
  if (integer.is_scaled) source.input("scales", task.input(3), source.width());
  if (!is_float(image)) source.numbers({{"image_zero", integer.image_zero}, {"weight_zero", integer.weight_zero}});
  finish_window(source, task);
}

KernelSource kernel_for(const Task& task, const Depthwise& depthwise) {
  KernelSource source = pixel_kernel(task, {"taps", "sums", "depthwise"});
  define_taps(source, depthwise.window, task.input_node(0).shape, task.node.shape);
  // Three of each four products are wasted, which only pays where one instruction does them.
  const bool has_words = task.target.context.properties().has_tensor && is_of_words(task);
  has_words ? source.input("x", as_words(task.input(0))) : source.input("x", task.input(0), source.width());
  source.input("weights", has_words ? depthwise_word_weights(task) : task.input(1), source.width());
  source.define("X_CHANNEL", has_words ? "(c3 >> 2)" : "c3");
  define_sums(source, task, has_words);
  return source;
}

KernelSource kernel_for(const Task& task, const Pool& pool) {
  KernelSource source = pixel_kernel(task, {"taps", "pool"});
  define_taps(source, pool.window, task.input_node(0).shape, task.node.shape);
  source.numbers({{"row_after", pool.window[0].after}, {"column_after", pool.window[1].after}});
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

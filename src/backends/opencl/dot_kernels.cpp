// Convolutions and matrix products.
#include <algorithm>

#include "backends/opencl/context.hpp"
#include "backends/opencl/expression.hpp"
#include "backends/opencl/weights.hpp"
#include "backends/opencl/windows.hpp"
#include "tensor/element.hpp"

namespace tercel::opencl {
namespace {

bool suits_winograd(const Dot& dot, const Product& product) {
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1 && axis.spread == 1;
  };
  return std::ranges::all_of(dot.window, is_plain) && product.count == 1 && product.width == 4 && product.terms == 4;
}

// All but the image and the end of the sums.
KernelSource product_kernel(const Target& target, const Product& product, const Schedule& schedule, int64_t terms,
                            const Operand& weights, const Dims& result) {
  const char* loop = schedule.stages > 0 ? "dot_tensor" : schedule.chunk > 0 ? "dot_staged" : "dot_direct";
  KernelSource source(target, {"taps", "sums", "dot_tile", loop, "dot"});
  source.set_width(product.width);
  source.set_groups(schedule.groups(product), schedule.group());
  // A kernel that serves many sizes adds up the parts even if there is only one.
  const bool is_split =
      target.is_specialised ? schedule.parts > 1 : schedule.parts > 1 || target.context.properties().likes_barriers;
  const int64_t vector_bytes = product.width * product.sum_bytes;
  const int64_t round = local_bytes_per_item / vector_bytes;
  const int64_t split_vectors = is_split ? std::min(round, schedule.pixels * schedule.vectors) * schedule.group() : 0;
  source.reserve_local(vector_bytes * std::max(split_vectors, schedule.staged_vectors()));
  if (schedule.stages > 0 && !target.context.properties().has_ptx) source.reserve_local(24 * schedule.group());
  source.define("IS_SPLIT", int64_t{is_split});
  source.define("ROUND", round);
  source.define("KNOWN_PARTS", target.is_specialised ? std::min(schedule.parts, round) : 1);
  source.define("TERMS", terms);
  source.define("PIXELS", schedule.pixels);
  source.define("VECTORS", schedule.vectors);
  source.define("STAGES", schedule.stages);
  if (schedule.chunk > 0) {
    source.define("CHUNK", schedule.chunk);
    source.define("TILE_PIXELS", schedule.down * schedule.pixels);
    source.define("TILE_VECTORS", schedule.across * schedule.vectors);
  }
  source.numbers({{"across", schedule.across},
                  {"down", schedule.down},
                  {"parts", schedule.parts},
                  {"pixel_tiles", schedule.pixel_tiles(product)},
                  {"output_tiles", schedule.output_tiles(product)},
                  {"groups", weights.layout.shape[1]},
                  {"pixels", product.pixels},
                  {"n1", result[1]},
                  {"n2", result[2]},
                  {"outputs", product.outputs},
                  {"depth", product.depth}});
  // They are converted only when they are used, or a fetch would have to wait for them.
  const bool has_halves = weights.type == DType::float16;
  if (has_halves) source.define("HAS_HALVES");
  source.input("weights", has_halves ? as_bits(weights) : weights, product.width);
  return source;
}

constexpr const char* pixel_macro = "PIXEL(image, r, c, channel)";

// A term of the image is a word if it `is_of_words`, and the tensor cores take eight halves as four words.
void define_image(KernelSource& source, const Operand& image, bool is_of_words, int64_t terms) {
  source.input("x", is_of_words || terms == 8 ? as_words(image) : image, std::min<int64_t>(terms, 4));
  source.define(pixel_macro, "x_load(x_at(image, r, c, (channel)", terms == 8 ? " >> 1))" : "))");
}

void define_producer(KernelSource& source, const Task& producer, bool is_of_words) {
  const KernelSource callee = kernels_for(producer.inlined())[0];
  const std::string call = source.call(callee) + "image, r, c, ";
  source.define("IS_FUSED");
  source.define("x_t", is_of_words ? "uint" : register_type(producer.node.type, 4));
  source.define(pixel_macro, is_of_words ? "as_uint(" + call + "4 * (channel)))" : call + "channel)");
  source.description = callee.description + " + " + source.description;
}

// One of the two transforms of winograd.cl. `points` is [points, tiles, 1, channels].
KernelSource transform_kernel(const Task& task, int64_t tile, const Operand& points, bool is_input) {
  const Dims& shape = task.node.shape;
  KernelSource source =
      is_input ? KernelSource(task.target, {"taps", "winograd"}) : KernelSource(task.target, {"sums", "winograd"});
  source.set_width(1);
  source.cover({shape[0], ceil_div(shape[1], tile), ceil_div(shape[2], tile), points.layout.shape[3]});
  source.define("TILE", tile);
  source.define("IS_INPUT", int64_t{is_input});
  if (is_input) {
    source.define("MATRIX", tile == 2 ? "{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}"
                                      : "{4, 0, -5, 0, 1, 0}, {0, -4, -4, 1, 1, 0}, {0, 4, -4, -1, 1, 0}, "
                                        "{0, -2, -1, 2, 1, 0}, {0, 2, -1, -2, 1, 0}, {0, 4, 0, -5, 0, 1}");
    const Dims covered{shape[0], round_up(shape[1], tile), round_up(shape[2], tile)};
    define_taps(source, task.node.as<Dot>()->window, task.input_node(0).shape, covered);
    source.input("x", task.input(0));
    source.output("points", points);
  } else {
    source.define("MATRIX", tile == 2
                                ? "{1, 1, 1, 0}, {0, 1, -1, -1}"
                                : "{1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}");
    source.numbers({{"rows", shape[1]}, {"columns", shape[2]}});
    source.input("points", points);
    define_sums(source, task);
  }
  return source;
}

std::vector<KernelSource> winograd_kernels(const Task& task, const Product& whole, const Schedule& schedule) {
  const Product product = whole.transformed(schedule.winograd);
  const Operand image = task.temporary(0, DType::float32, {product.count, product.pixels, 1, product.depth});
  const Operand result = task.temporary(1, DType::float32, {product.count, product.pixels, 1, product.outputs});
  KernelSource source = product_kernel(task.target, product, schedule, product.terms,
                                       winograd_weights(task, schedule.winograd), result.layout.shape);
  define_taps(source, {}, image.layout.shape, result.layout.shape);
  define_image(source, image, false, product.terms);
  source.define("SUM", "float");
  source.define("bias_t", "float4");
  source.define("bias_load(position)", 0);
  define_finish(source, {}, {}, result);
  KernelSource last = transform_kernel(task, schedule.winograd, result, false);
  last.description = "dot 3x3" + schedule.description(product);
  return {transform_kernel(task, schedule.winograd, image, true), std::move(source), std::move(last)};
}

Schedule schedule_for(const Product& product, const Target& target) {
  const Properties& device = target.context.properties();
  const auto of_rank = [&](int64_t rank) {
    const std::vector<Schedule> all = ranked(product, device);
    return all[rank % all.size()];
  };
  const Schedule schedule = target.rank > 0 ? of_rank(target.rank - 1) : target.context.schedules().best(product);
  return target.is_specialised ? schedule : for_any_size(schedule, product, device);
}

}  // namespace

Product product_of(const Task& task) {
  const Dot& dot = *task.node.as<Dot>();
  const Dims weights = weights_shape(task);
  const Dims& shape = task.node.shape;
  const std::optional<Task> producer = task.producer();
  const bool has_words = is_of_words(task);
  const int64_t depth = task.input_node(1).shape[4] / (has_words ? 4 : 1);
  Product product{.count = weights[0] * dot.groups,
                  .pixels = shape.slice(0, 3).count() / weights[0],
                  .outputs = weights[3],
                  .taps = dot.window[0].size * dot.window[1].size,
                  .depth = depth,
                  .width = width_for(weights[3]),
                  .terms = has_words && producer ? 1 : width_for(depth),
                  .sum_bytes = size_of(task.input_node(2).type),
                  .term_bytes = has_words ? 4 : size_of(task.input_type(0)),
                  .largest_group = task.target.largest_group};
  if (producer)
    product.producer_taps = producer->node.as<Map>() ? 1 : producer->input_node(1).shape.slice(0, 2).count();
  if (task.input_node(0).type != DType::float32 || !task.input_constant(1)) return product;
  if (uses_tensor_cores(task.target) && product.width == 4) {
    const bool has_halves = product.term_bytes == 2 && depth % 8 == 0 && is_in_vectors(task.input_layout(0), 8);
    product.tensor_terms = has_halves ? 8 : product.terms;
  } else if (suits_winograd(dot, product)) {
    product.rows = shape[1];
    product.columns = shape[2];
  }
  return product;
}

std::vector<KernelSource> kernel_for(const Task& task, const Dot& dot) {
  Product product = product_of(task);
  Schedule schedule = schedule_for(product, task.target);
  if (schedule.stages > 0 && !tensor_weights(task).constant) {
    product.tensor_terms = 0;
    schedule = schedule_for(product, task.target);
  }
  if (schedule.winograd > 0) return winograd_kernels(task, product, schedule);

  const std::optional<Task> producer = task.producer();
  const bool has_words = is_of_words(task);
  const bool is_tensor = schedule.stages > 0;
  const int64_t terms = is_tensor && schedule.fuses == 0 ? product.tensor_terms : product.terms;
  const Operand weights = is_tensor ? tensor_weights(task) : has_words ? word_weights(task) : plain_weights(task);
  KernelSource source = product_kernel(task.target, product, schedule, terms, weights, task.node.shape);
  define_taps(source, dot.window, task.input_node(0).shape, task.node.shape);
  define_sums(source, task, has_words);
  source.description += schedule.description(product) + (has_words                        ? " words"
                                                         : weights.type == DType::float16 ? " float16"
                                                                                          : "");
  schedule.fuses != 0 ? define_producer(source, *producer, has_words)
                      : define_image(source, task.input(0), has_words, terms);

  std::vector<KernelSource> kernels;
  if (producer && schedule.fuses == 0) kernels = kernels_for(*producer);
  kernels.push_back(std::move(source));
  return kernels;
}

}  // namespace tercel::opencl

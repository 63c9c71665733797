#include <algorithm>
#include <limits>
#include <ranges>
#include <utility>

#include "backends/cpu/chain.hpp"
#include "backends/cpu/cpu.hpp"
#include "backends/cpu/floor.hpp"
#include "backends/cpu/integer_form.hpp"
#include "backends/cpu/isa.hpp"
#include "backends/cpu/machine.hpp"
#include "backends/cpu/steps.hpp"
#include "backends/cpu/thread_pool.hpp"
#include "backends/reference/reference.hpp"
#include "base/error.hpp"
#include "tensor/element.hpp"

namespace tercel::cpu {
namespace {

// The reference takes what is rare and small, such as arithmetic on indices. A profile names those steps.
enum class Handler : uint8_t {
  window,
  wide_dot,
  elementwise,
  reduce,
  softmax,
  arg_extreme,
  normalize,
  attention,
  recurrent,
  reference
};

// Between integers, a transcendental function must round as the reference's does. Of 8 bits, it is a table by now.
bool suits_vectors(const Graph& graph, const Node& map) {
  const auto is_integer = [&](NodeId input) { return !is_float(graph[input].type); };
  const auto is_inexact = [](const Instruction& step) { return is_transcendental(step.op); };
  // Booleans alone are faster as bytes.
  const auto is_boolean = [](const Instruction& step) { return step.type == DType::boolean; };
  if (std::ranges::all_of(map.expression, is_boolean)) return false;
  if (narrows_to_half(map.expression)) return true;
  return fits_float32(map.expression) && (is_float(map.type) || !std::ranges::all_of(map.inputs, is_integer) ||
                                          std::ranges::none_of(map.expression, is_inexact));
}

Handler handler_of(const Graph& graph, const Node& node) {
  const auto unless_reference = [](bool suits, Handler handler) { return suits ? handler : Handler::reference; };
  if (node.as<Copy>()) return Handler::elementwise;
  if (node.as<Map>()) return unless_reference(suits_vectors(graph, node), Handler::elementwise);
  if (node.as<Lookup>()) return unless_reference(graph[node.inputs[1]].as<Known>() != nullptr, Handler::elementwise);
  if (std::ranges::any_of(node.inputs, [&](NodeId input) { return graph[input].shape.count() == 0; }))
    return Handler::reference;
  const Node& first = graph[node.inputs[0]];
  const bool is_float32 = first.type == DType::float32;
  if (node.as<Dot>() && first.type == DType::float64) return Handler::wide_dot;
  if (node.integer_sum()) return unless_reference(is_float32 || has_integer_kernel(graph, node), Handler::window);
  if (const ArgExtreme* extreme = node.as<ArgExtreme>()) {
    return unless_reference((is_float32 || is_narrow(first.type)) && !extreme->last_of_equals &&
                                first.shape[extreme->axis] <= std::numeric_limits<int32_t>::max(),
                            Handler::arg_extreme);
  }
  if (node.as<Resize>() && first.type == DType::uint8 && node.type == DType::float32) return Handler::window;
  if (node.as<Pool>() || node.as<Resize>()) return unless_reference(is_float32, Handler::window);
  if (node.as<Reduce>()) return unless_reference(is_float32, Handler::reduce);
  if (node.as<Normalize>()) return Handler::normalize;
  if (node.as<Attention>()) return Handler::attention;
  if (node.as<Recurrent>()) return Handler::recurrent;
  return unless_reference(node.as<Softmax>() != nullptr, Handler::softmax);
}

bool is_image(const Strided& layout) { return layout.rank() == 4 && (layout.shape[3] == 1 || layout.strides[3] == 1); }

// Null if the node is no layer.
std::unique_ptr<Layer> make_layer(Context& context, NodeId id, Handler handler) {
  const Node& node = context.node(id);
  if (handler == Handler::elementwise && !node.as<Copy>()) {
    const auto lies_as_image = [&](NodeId value) { return is_image(context.layout(value)); };
    // A small one gains more from a chain than it loses if its rows are too few for the threads.
    const int64_t threads = node.bytes() < context.cache_bytes / 2 ? std::min(context.threads, 2) : context.threads;
    const bool suits = lies_as_image(id) && node.shape[1] >= (node.shape[2] > 1 ? 2 : 256) * threads &&
                       std::ranges::all_of(operands_of(node), lies_as_image);
    return suits ? make_map_layer(context, id) : nullptr;
  }
  if (handler != Handler::window) return nullptr;
  const bool is_float32 = context.node(node.inputs[0]).type == DType::float32;
  if (node.as<Dot>()) return is_float32 ? make_float_dot_layer(context, id) : make_integer_dot_layer(context, id);
  if (node.as<Resize>()) return make_resize_layer(context, id);
  return is_float32 ? make_window_layer(context, id) : make_integer_depthwise_layer(context, id);
}

Step make_step(Context& context, NodeId id, Handler handler) {
  switch (handler) {
    case Handler::elementwise: return make_elementwise_step(context, id);
    case Handler::wide_dot: return make_wide_dot_step(context, id);
    case Handler::reduce: return make_reduce_step(context, id);
    case Handler::softmax: return make_softmax_step(context, id);
    case Handler::arg_extreme: return make_arg_extreme_step(context, id);
    case Handler::normalize: return make_normalize_step(context, id);
    case Handler::attention: return make_attention_step(context, id);
    case Handler::recurrent: return make_recurrent_step(context, id);
    default: return reference::step(context.placed, id);
  }
}

int64_t weight_bytes(const PlacedGraph& placed) {
  int64_t bytes = 0;
  for (const NodeId id : placed.work) {
    const Node& node = placed.graph[id];
    if (node.integer_sum() || node.as<Recurrent>()) bytes += placed.graph[node.inputs[1]].bytes();
  }
  return bytes;
}

// If the node only writes one number after each pixel of one of `layers`, has that layer do so. Its threads hold those
// cache lines anyway.
bool take_as_padding(const Context& context, NodeId id, Layers layers) {
  const Node& node = context.node(id);
  const Node& source = context.node(node.inputs[0]);
  if (!node.as<Copy>() || !source.as<View>() || node.type != DType::float32 || !is_image(context.layout(id)))
    return false;
  const Known* known = context.node(source.inputs[0]).as<Known>();
  if (!known || known->constant->shape().count() != 1) return false;
  const auto& [block, layout] = context.placed.places[id];
  const auto found = std::ranges::find_if(layers, [&](const auto& layer) {
    const Strided& own = context.layout(layer->id());
    const auto agrees = [&](int axis) {
      return own.shape[axis] == layout.shape[axis] &&
             (own.shape[axis] == 1 || own.strides[axis] == layout.strides[axis]);
    };
    return context.placed.places[layer->id()].block == block && own.offset + own.shape[3] == layout.offset &&
           std::ranges::all_of(std::array{0, 1, 2}, agrees);
  });
  if (found == layers.end()) return false;
  (*found)->set_padding(node.shape[3], *reinterpret_cast<const float*>(known->constant->elements().get()));
  return true;
}

// The int8 values that pass only from one integer layer to the images of others. Where terms are uint8, those layers
// can then read them where they lie.
std::vector<bool> flipped_values(const PlacedGraph& placed, const Kernels& kernels) {
  const Graph& graph = placed.graph;
  std::vector<bool> flipped(graph.size());
  std::vector<int> reads(graph.size());
  for (const NodeId id : placed.work | std::views::reverse) {
    const Node& node = graph[id];
    if (kernels.integers->term != Element::uint8 || !node.integer_sum() || handler_of(graph, node) != Handler::window)
      continue;
    ++reads[node.inputs[0]];
    flipped[id] = node.type == DType::int8 && reads[id] == placed.uses[id];
  }
  return flipped;
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(int threads, Precision precision)
      : kernels_(choose_kernels()),
        halves_(precision == Precision::fast ? kernels_.halves : nullptr),
        threads_(threads) {
    reserve_threads(threads);
    if (halves_) exact_ = std::make_unique<CpuBackend>(threads, Precision::exact);
  }

  std::string description() const override { return text("cpu (", kernels_.name, ")"); }
  std::string plan_key() const override { return Backend::plan_key() + (halves_ ? "fast:" : "exact:"); }
  const Backend& exact() const override { return exact_ ? *exact_ : *this; }
  int threads() const override { return threads_; }
  bool optimises() const override { return true; }
  double floor_seconds(const Work& work) const override {
    return cpu::floor_seconds(kernels_, halves_ != nullptr, threads_, work);
  }

  bool accepts(const Graph& graph, const Node& node, int operand, const Strided& layout) const override {
    const Handler handler = handler_of(graph, node);
    if (handler == Handler::elementwise || layout.is_dense()) return true;
    if (handler == Handler::attention || handler == Handler::recurrent) {
      return layout.shape.back() == 1 || layout.strides.back() == 1 ||
             (handler == Handler::recurrent && operand > 1 && layout.rank() == 2);
    }
    if (handler != Handler::window) return false;
    // Weights are packed from any layout, and a few planes of colour are read as they lie.
    if (node.as<Dot>() && (operand == 1 || (operand == 0 && layout.shape[3] <= 4))) return true;
    return is_image(layout) || (node.as<Resize>() && operand == 0 && graph[node.inputs[0]].type == DType::uint8);
  }

  std::vector<Step> compile(const PlacedGraph& placed) const override {
    constexpr int64_t largest_weight_block = int64_t{64} << 20;
    const int64_t weights = weight_bytes(placed);
    int64_t values = 0;
    for (const NodeId id : placed.work) values += placed.graph[id].bytes();
    Context context{placed,
                    kernels_,
                    threads_,
                    cache_bytes(),
                    WeightPages(std::min(2 * weights, largest_weight_block)),
                    weights,
                    values,
                    halves_,
                    flipped_values(placed, kernels_)};
    std::vector<Step> steps;
    std::vector<std::unique_ptr<Layer>> layers;
    for (const NodeId id : placed.work) {
      const Handler handler = handler_of(placed.graph, placed.graph[id]);
      if (auto layer = make_layer(context, id, handler)) {
        if (placed.graph[id].integer_sum() && layer->traits().holds_weights) context.pages.end_layer();
        layers.push_back(std::move(layer));
        continue;
      }
      if (take_as_padding(context, id, layers)) continue;
      append_chain_steps(context, layers, steps);
      layers.clear();
      steps.push_back(make_step(context, id, handler));
    }
    append_chain_steps(context, layers, steps);
    return steps;
  }

 private:
  const Kernels& kernels_;
  const HalfKernels* halves_;
  int threads_;
  std::unique_ptr<CpuBackend> exact_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(int threads, Precision precision) {
  if (threads < 0 || threads > most_threads) {
    invalid_argument("the thread count ", threads, " is not from 1 to ", most_threads, ", or 0 for the default");
  }
  return std::make_unique<CpuBackend>(threads == 0 ? default_threads() : threads, precision);
}

}  // namespace tercel::cpu

#include <algorithm>

#include "backends/cpu/chain.hpp"
#include "backends/cpu/cpu.hpp"
#include "backends/cpu/floor.hpp"
#include "backends/cpu/isa.hpp"
#include "backends/cpu/machine.hpp"
#include "backends/cpu/steps.hpp"
#include "backends/cpu/thread_pool.hpp"
#include "backends/reference/reference.hpp"
#include "base/error.hpp"

namespace tercel::cpu {
namespace {

// The reference takes what is rare and small in float models, such as arithmetic on indices. A profile names those
// steps.
enum class Handler : uint8_t { layer, elementwise, reduce, softmax, reference };

Handler handler_of(const Graph& graph, const Node& node) {
  if (node.as<Copy>()) return size_of(node.type) == sizeof(float) ? Handler::elementwise : Handler::reference;
  if (node.as<Map>()) return fits_float32(node.expression) ? Handler::elementwise : Handler::reference;
  const auto is_usable = [&](NodeId input) {
    return graph[input].type == DType::float32 && graph[input].shape.count() > 0;
  };
  if (node.type != DType::float32 || !std::ranges::all_of(node.inputs, is_usable)) return Handler::reference;
  if (node.as<Dot>() || node.as<Depthwise>() || node.as<Pool>() || node.as<Resize>()) return Handler::layer;
  return node.as<Reduce>() ? Handler::reduce : node.as<Softmax>() ? Handler::softmax : Handler::reference;
}

std::unique_ptr<Layer> make_layer(Context& context, NodeId id) {
  if (context.node(id).as<Dot>()) return make_dot_layer(context, id);
  return context.node(id).as<Resize>() ? make_resize_layer(context, id) : make_window_layer(context, id);
}

int64_t weight_bytes(const PlacedGraph& placed) {
  int64_t bytes = 0;
  for (const NodeId id : placed.work) {
    const Node& node = placed.graph[id];
    if (node.as<Dot>()) bytes += placed.graph[node.inputs[1]].bytes();
  }
  return bytes;
}

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(int threads) : kernels_(choose_kernels()), threads_(threads) { reserve_threads(threads); }

  std::string description() const override { return text("cpu (", kernels_.name, ")"); }
  int threads() const override { return threads_; }
  bool optimises() const override { return true; }
  double floor_seconds(const Work& work) const override { return cpu::floor_seconds(kernels_, threads_, work); }

  bool accepts(const Graph& graph, const Node& node, int operand, const Strided& layout) const override {
    const Handler handler = handler_of(graph, node);
    if (handler == Handler::elementwise || layout.is_dense()) return true;
    if (handler != Handler::layer) return false;
    // Weights are packed from any layout, and a few planes of colour are read as they lie.
    if (node.as<Dot>() && (operand == 1 || (operand == 0 && layout.shape[3] <= 4))) return true;
    return layout.rank() == 4 && (layout.shape[3] == 1 || layout.strides[3] == 1);
  }

  std::vector<Step> compile(const PlacedGraph& placed) const override {
    constexpr int64_t largest_weight_block = int64_t{64} << 20;
    Context context{placed, kernels_, threads_, cache_bytes(),
                    WeightPages(std::min(2 * weight_bytes(placed), largest_weight_block))};
    std::vector<Step> steps;
    std::vector<std::unique_ptr<Layer>> layers;
    for (const NodeId id : placed.work) {
      const Handler handler = handler_of(placed.graph, placed.graph[id]);
      if (handler != Handler::layer) {
        append_chain_steps(context, layers, steps);
        layers.clear();
      }
      switch (handler) {
        case Handler::layer: layers.push_back(make_layer(context, id)); break;
        case Handler::elementwise: steps.push_back(make_elementwise_step(context, id)); break;
        case Handler::reduce: steps.push_back(make_reduce_step(context, id)); break;
        case Handler::softmax: steps.push_back(make_softmax_step(context, id)); break;
        case Handler::reference: steps.push_back(reference::step(placed, id)); break;
      }
    }
    append_chain_steps(context, layers, steps);
    return steps;
  }

 private:
  const Kernels& kernels_;
  int threads_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(int threads) {
  if (threads < 0 || threads > most_threads) {
    invalid_argument("the thread count ", threads, " is not from 1 to ", most_threads, ", or 0 for the default");
  }
  return std::make_unique<CpuBackend>(threads == 0 ? default_threads() : threads);
}

}  // namespace tercel::cpu

#include <algorithm>

#include "backends/cpu/dot_layer.hpp"
#include "backends/cpu/narrow_weights.hpp"
#include "backends/cpu/tape.hpp"
#include "base/arithmetic.hpp"

namespace tercel::cpu {
namespace {

// A longer sum is taken in parts, so that a panel of weights stays in the cache.
constexpr int64_t longest_sum = 1280;

class FloatDotLayer final : public DotLayer {
 public:
  FloatDotLayer(const Context& context, NodeId id, Storage storage)
      : DotLayer(context, id,
                 {.term_bytes = sizeof(float),
                  .variant = static_cast<int64_t>(storage),
                  .may_pair = storage == Storage::float32}),
        storage_(storage),
        weight_bytes_(storage == Storage::float32 ? 4 : 2) {
    if (storage != Storage::float32)
      traits_.description += storage == Storage::float16 ? " on float16" : " on bfloat16";
  }

 private:
  void fill(std::byte* terms, int64_t count) const override {
    if (count > 0) call(clear_bytes, terms, count * int64_t{sizeof(float)});
  }

  void stage(const Matrix& pixels, int64_t count, std::byte* terms) const override {
    call(kernels_.copy, pixels, matrix_at(terms, in_[3], 1), count, in_[3]);
  }

  int64_t packed_bytes(const Terms& terms, const Panel& panel) const override {
    return terms.packed_count(panel) * weight_bytes_;
  }

  void pack(const Terms& terms, const Panel& panel, const Matrix& weights, int64_t first,
            std::byte* packed) const override {
    if (storage_ == Storage::float32)
      return terms.pack(kernels_, panel, weights, first, depth_, reinterpret_cast<float*>(packed));
    std::vector<float> wide(depth_ * panel.width);
    terms.pack(kernels_, panel, weights, 0, depth_, wide.data());
    store_narrow(storage_, wide, reinterpret_cast<uint16_t*>(packed) + first * panel.width);
  }

  // Each part but the first takes the sums so far as its residual, and only the last applies the activation.
  void multiply(DotArgs args, const Block& block) const override {
    Sink sink = epilogue_.sink(block.operands, block.y, block.x, block.panel.channels.begin);
    const Activation::Kind activation = sink.activation.kind;
    args.storage = storage_;

    for (int64_t left = args.depth; left > longest_sum;) {
      DotArgs part = args;
      part.depth = left / ceil_div(left, longest_sum);
      sink.activation.kind = Activation::Kind::none;
      call(kernels_.dot, part, sink);
      sink.bias = nullptr;
      sink.residual = sink.data;
      sink.residual_stride = sink.pixel_stride;
      args.offsets += part.depth;
      args.weights = static_cast<const std::byte*>(args.weights) + part.depth * block.panel.row_count() * weight_bytes_;
      args.depth = left -= part.depth;
    }
    sink.activation.kind = activation;
    call(kernels_.dot, args, sink);
  }

  Storage storage_;
  int64_t weight_bytes_;
};

// Whether the layer would wait for its weights. A matrix product counts with more rows, as of a decoder's prompt, since
// it may come again with one, and its weights would then be packed twice.
bool is_bound_by_weights(const Context& context, const Node& node) {
  const Node& weights = context.node(node.inputs[1]);
  const int64_t most_pixels = node.shape[2] == 1 && weights.shape[2] == 1 ? 256 : 48;
  return weights.as<Known>() && weights.shape[0] == 1 && node.shape.slice(0, 3).count() <= most_pixels &&
         context.weight_bytes > context.cache_bytes && node.shape[3] >= 2 * context.kernels.lanes;
}

}  // namespace

std::unique_ptr<Layer> make_float_dot_layer(Context& context, NodeId id) {
  const Node& node = context.node(id);
  Constant::Elements weights;  // so that packing need not compute them again
  const Storage storage = context.kernels.has_halves && is_bound_by_weights(context, node)
                              ? exact_storage(*context.node(node.inputs[1]).as<Known>()->constant, weights)
                              : Storage::float32;
  auto direct = std::make_unique<FloatDotLayer>(context, id, storage);
  if (auto winograd = make_float_winograd_layer(context, id, direct->traits().cycles)) return winograd;
  direct->prepare(context);
  return direct;
}

}  // namespace tercel::cpu

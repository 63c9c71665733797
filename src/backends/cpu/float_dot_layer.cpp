#include <algorithm>

#include "backends/cpu/dot_layer.hpp"
#include "base/arithmetic.hpp"

namespace tercel::cpu {
namespace {

// A longer sum is taken in parts, so that a panel of weights stays in the cache.
constexpr int64_t longest_sum = 1280;

class FloatDotLayer final : public DotLayer {
 public:
  FloatDotLayer(const Context& context, NodeId id) : DotLayer(context, id, {.term_bytes = sizeof(float)}) {}

 private:
  void fill(std::byte* terms, int64_t count) const override {
    std::fill_n(reinterpret_cast<float*>(terms), count, 0.0F);
  }

  void stage(const Matrix& pixels, int64_t count, std::byte* terms) const override {
    kernels_.copy(pixels, matrix_at(terms, in_[3], 1), count, in_[3]);
  }

  int64_t packed_bytes(const Terms& terms, const Panel& panel) const override {
    return terms.packed_count(panel) * int64_t{sizeof(float)};
  }

  void pack(const Terms& terms, const Panel& panel, const Matrix& weights, int64_t first,
            std::byte* packed) const override {
    terms.pack(kernels_, panel, weights, first, depth_, reinterpret_cast<float*>(packed));
  }

  // Each part but the first takes the sums so far as its residual, and only the last applies the activation.
  void multiply(DotArgs args, const Block& block) const override {
    Sink sink = epilogue_.sink(block.operands, block.y, block.x, block.panel.channels.begin);
    const Activation::Kind activation = sink.activation.kind;

    for (int64_t left = args.depth; left > longest_sum;) {
      DotArgs part = args;
      part.depth = left / ceil_div(left, longest_sum);
      sink.activation.kind = Activation::Kind::none;
      kernels_.dot(part, sink);
      sink.bias = nullptr;
      sink.residual = sink.data;
      sink.residual_stride = sink.pixel_stride;
      args.offsets += part.depth;
      args.weights = static_cast<const float*>(args.weights) + part.depth * block.panel.row_count();
      args.depth = left -= part.depth;
    }
    sink.activation.kind = activation;
    kernels_.dot(args, sink);
  }
};

}  // namespace

std::unique_ptr<Layer> make_float_dot_layer(Context& context, NodeId id) {
  auto direct = std::make_unique<FloatDotLayer>(context, id);
  if (auto winograd = make_float_winograd_layer(context, id, direct->traits().cycles)) return winograd;
  direct->prepare(context);
  return direct;
}

}  // namespace tercel::cpu

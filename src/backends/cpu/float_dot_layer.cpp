#include <algorithm>
#include <array>

#include "backends/cpu/dense_weights.hpp"
#include "backends/cpu/dot_layer.hpp"
#include "backends/cpu/narrow_weights.hpp"
#include "backends/cpu/sharing.hpp"
#include "backends/cpu/tape.hpp"
#include "base/arithmetic.hpp"

namespace tercel::cpu {
namespace {

// In offsets.
constexpr int64_t longest_sum = 1280;

class FloatDotLayer final : public DotLayer {
 public:
  // With `halves`, the inputs too are rounded to the type that the weights are stored in.
  FloatDotLayer(const Context& context, NodeId id, const TermForm& form, Storage storage, const HalfKernels* halves)
      : DotLayer(context, id,
                 {.terms = form,
                  .is_native = halves == nullptr,
                  .variant = static_cast<int64_t>(storage),
                  .may_pair = storage == Storage::float32,
                  .longest_sum = form.is_factored() ? longest_sum / 2 : longest_sum * form.group}),
        storage_(storage),
        halves_(halves),
        weight_bytes_(storage == Storage::float32 ? 4 : 2) {
    if (storage != Storage::float32) traits_.description += text(halves ? " in " : " on ", name_of(storage));
    if (form.is_factored()) traits_.description += " factored";
  }

 private:
  void fill(std::byte* terms, int64_t count) const override {
    if (count > 0) call(clear_bytes, terms, count * (halves_ ? weight_bytes_ : int64_t{sizeof(float)}));
  }

  void stage(const Matrix& pixels, int64_t count, std::byte* terms) const override {
    const int64_t channels = in_[3];
    if (!halves_ || pixels.column_stride == 1)
      return call(halves_ ? halves_->round : kernels_.copy, pixels, matrix_at(terms, channels, 1), count, channels);
    // A few planes of colour are first made dense.
    std::array<float, 768> stack;
    const Matrix dense{room_for_calls(stack), channels, 1};
    for (int64_t done = 0, step = std::ssize(stack) / channels; done < count; done += step) {
      const int64_t size = std::min(step, count - done);
      call(kernels_.copy, {pixels.data + done * pixels.row_stride, pixels.row_stride, pixels.column_stride}, dense,
           size, channels);
      call(halves_->round, dense, matrix_at(terms + done * channels * weight_bytes_, channels, 1), size, channels);
    }
  }

  int64_t packed_bytes(const Terms& terms, const Panel& panel) const override {
    return terms.packed_count(panel) * weight_bytes_;
  }

  void pack(const Terms& terms, const Panel& panel, const Matrix& weights, Range numbers,
            std::byte* packed) const override {
    const int64_t count = numbers.size();
    if (storage_ == Storage::float32)
      return terms.pack(kernels_, panel, weights, numbers.begin, count, reinterpret_cast<float*>(packed));
    std::vector<float> wide(count * panel.width);
    std::vector<uint16_t> narrow(wide.size());
    kernels_.copy(weights, {wide.data(), panel.width, 1}, count, panel.channels.size());
    halves_ ? halves_->round({wide.data(), 0, 1}, {reinterpret_cast<float*>(narrow.data()), 0, 1}, 1, std::ssize(wide))
            : store_narrow(kernels_, storage_, wide, narrow.data());
    for (int64_t term = 0; term < count; ++term) {
      const uint16_t* from = narrow.data() + term * panel.width;
      uint16_t* to = reinterpret_cast<uint16_t*>(packed) + terms.position(panel, numbers.begin + term);
      if (panel.terms == 1) {
        std::copy_n(from, panel.width, to);
      } else {
        for (int64_t c = 0; c < panel.width; ++c) to[c * panel.terms] = from[c];
      }
    }
  }

  // Each part but the first takes the sums so far as its residual, and only the last applies the activation.
  void multiply(DotArgs args, const Block& block) const override {
    Sink sink = epilogue_.sink(block.operands, block.y, block.x, block.panel.channels.begin);
    if (!block.phase.is_last) sink.activation.kind = Activation::Kind::none;
    if (!block.phase.is_first) {
      sink.bias = nullptr;
      sink.residual = sink.data;
      sink.residual_stride = sink.pixel_stride;
    }
    args.storage = storage_;
    if (block.panel.reading != Reading::factored) return call(halves_ ? halves_->dot : kernels_.dot, args, sink);
    block.phase.terms.stage(kernels_, args, reinterpret_cast<const float*>(block.balances),
                            reinterpret_cast<float*>(block.scratch), block.has_new_inputs);
    call(kernels_.factored->dot, args, sink);
  }

  Storage storage_;
  const HalfKernels* halves_;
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

// Null unless 16-bit products are allowed, and save more than rounding the inputs costs.
const HalfKernels* halves_for(const Context& context, const Node& node, Constant::Elements& elements) {
  constexpr int64_t shortest_run = 8;
  // A smaller layer, such as a head, would gain no time, and nothing after it evens its errors out.
  constexpr int64_t fewest_multiplies = 1 << 16;
  const Node& weights = context.node(node.inputs[1]);
  const Dot& dot = *node.as<Dot>();
  const int64_t depth = weights.shape.slice(2, 5).count();
  const bool pays = context.halves && weights.as<Known>() && weights.shape[0] == 1 && depth >= 16 &&
                    node.shape.count() >= fewest_multiplies / depth &&
                    node.shape[3] / dot.groups >= 2 * context.kernels.lanes &&
                    DotLayer::run_of(dot, weights.shape[4]) >= shortest_run;
  return pays && fits_range(context.halves->type, *weights.as<Known>()->constant, elements) ? context.halves : nullptr;
}

bool may_factor(const Context& context, const Node& node, Constant::Elements& elements) {
  const Node& weights = context.node(node.inputs[1]);
  return context.kernels.factored && weights.as<Known>() && weights.shape[0] == 1 && node.as<Dot>()->groups == 1 &&
         node.shape[3] >= 2 * context.kernels.lanes && is_dense(*weights.as<Known>()->constant, elements);
}

// A large model's matrix product may come again with any number of rows, and its weights are to be packed once.
bool has_pixels_to_factor(const Context& context, const Node& node) {
  constexpr int64_t fewest_pixels = 12;
  return node.shape.slice(1, 3).count() >= fewest_pixels || context.weight_bytes > 24 * context.cache_bytes;
}

}  // namespace

std::unique_ptr<Layer> make_float_dot_layer(Context& context, NodeId id) {
  const Node& node = context.node(id);
  Constant::Elements weights;  // so that packing need not compute them again
  const HalfKernels* halves = halves_for(context, node, weights);
  const Storage storage = halves ? halves->type
                          : context.kernels.has_halves && is_bound_by_weights(context, node)
                              ? exact_storage(*context.node(node.inputs[1]).as<Known>()->constant, weights)
                              : Storage::float32;
  const TermForm form = halves ? TermForm::of(*halves) : TermForm::of(context.kernels);
  auto direct = std::make_unique<FloatDotLayer>(context, id, form, storage, halves);
  const bool factors = !halves && may_factor(context, node, weights);
  if (factors && storage == Storage::float32 && has_pixels_to_factor(context, node)) {
    auto factored = std::make_unique<FloatDotLayer>(context, id, TermForm::factored(), storage, nullptr);
    if (shared_cycles(context, *factored) < shared_cycles(context, *direct)) direct = std::move(factored);
  }
  if (auto winograd = make_float_winograd_layer(context, id, halves, factors, shared_cycles(context, *direct)))
    return winograd;
  direct->prepare(context);
  return direct;
}

}  // namespace tercel::cpu

// Depthwise convolution and pooling: windows that keep channels apart.
#include <algorithm>

#include "backends/cpu/layer.hpp"
#include "backends/cpu/tape.hpp"
#include "base/arithmetic.hpp"

namespace tercel::cpu {
namespace {

class WindowLayer final : public Layer {
 public:
  WindowLayer(Context& context, NodeId id)
      : Layer(context, id),
        pool_(context.node(id).as<Pool>()),
        window_(pool_ ? pool_->window : context.node(id).as<Depthwise>()->window) {
    const int64_t taps = this->taps();
    traits_.description = text(context.node(id).primitive_name(), ' ', window_[0].size, 'x', window_[1].size);
    traits_.is_channelwise = true;
    traits_.may_be_taped = pool_ == nullptr;
    traits_.multiplies = pool_ ? 0 : out_[1] * out_[2] * out_[3] * taps;
    traits_.weight_bytes = pool_ ? 0 : taps * round_up(out_[3], kernels_.lanes) * int64_t{sizeof(float)};
    traits_.cycles += 0.7 * static_cast<double>(out_[1] * out_[2] * context.vectors(out_[3]) * taps);
    constexpr int64_t channel_granule = 32;
    for (int64_t start = channel_granule; start < out_[3]; start += channel_granule) {
      traits_.channel_starts.insert(traits_.channel_starts.end() - 1, start);
    }
    // The kernel walks down this many rows at a time, and the rest of the expression then finds them in the cache.
    band_rows_ = std::max<int64_t>(8, context.cache_bytes / 8 / (in_[2] * in_[3] * int64_t{sizeof(float)}));
    const Known* known = pool_ ? nullptr : context.node(context.node(id).inputs[1]).as<Known>();
    traits_.holds_weights = known != nullptr;
    traits_.scratch_bytes = known ? 0 : traits_.weight_bytes;
    if (!known) return;
    packed_ = known->constant->packed({kernels_.lanes}, [&] {
      const auto memory = context.pages.allocate(traits_.weight_bytes);
      pack(known->constant->elements().get(), memory.get());
      return memory;
    });
  }

  Range input_rows(int64_t row) const override { return window_rows(window_[0], row); }

  void run(const Operands& operands, Range rows, Range channels, std::byte* scratch) const override {
    if (!pool_ && !packed_) pack(operands.inputs[1].data, scratch);
    const auto* weights = reinterpret_cast<const float*>(packed_ ? packed_.get() : scratch);
    const int64_t bands = ceil_div(rows.size(), band_rows_);
    for (int64_t index = 0; index < bands; ++index) {
      const Range band = part_of(rows, index, bands);
      WindowArgs args{source(operands),
                      taps_of(window_[0], band.begin),
                      taps_of(window_[1], 0),
                      band.size(),
                      out_[2],
                      channels.size(),
                      epilogue_.sink(operands, band.begin, 0, channels.begin)};
      args.input.data += channels.begin;
      if (pool_) {
        const Averaging bounds = pool_->kind == Pooling::average
                                     ? Averaging{0, in_[1], 0, in_[2]}
                                     : Averaging{-window_[0].before, in_[1] + window_[0].after, -window_[1].before,
                                                 in_[2] + window_[1].after};
        kernels_.pool(args, pool_->kind == Pooling::max ? nullptr : &bounds);
      } else {
        call(kernels_.depthwise, args, weights + channels.begin * taps());
      }
      epilogue_.complete(operands, band, out_[2], channels);
    }
  }

 private:
  int64_t taps() const { return window_[0].size * window_[1].size; }

  void pack(const std::byte* weights, std::byte* packed) const {
    constexpr int64_t bytes = sizeof(float);
    for (int64_t channel = 0; channel < out_[3]; channel += kernels_.lanes) {
      call(kernels_.copy, matrix_at(weights + channel * bytes, out_[3], 1),
           matrix_at(packed + channel * taps() * bytes, kernels_.lanes, 1), taps(),
           std::min(kernels_.lanes, out_[3] - channel));
    }
  }

  const Pool* pool_;
  Window window_;
  int64_t band_rows_ = 0;
  Constant::Elements packed_;
};

}  // namespace

std::unique_ptr<Layer> make_window_layer(Context& context, NodeId id) {
  return std::make_unique<WindowLayer>(context, id);
}

}  // namespace tercel::cpu

// Each input row is resampled along its length once, and each output row is a blend of those.
#include <algorithm>
#include <optional>

#include "backends/cpu/byte_resampler.hpp"
#include "backends/cpu/layer.hpp"
#include "base/arithmetic.hpp"

namespace tercel::cpu {
namespace {

class ResizeLayer final : public Layer {
 public:
  ResizeLayer(const Context& context, NodeId id)
      : Layer(context, id),
        rows_(context.node(id).as<Resize>()->rows),
        columns_(context.node(id).as<Resize>()->columns),
        is_ordered_(std::ranges::is_sorted(rows_.first)),
        row_floats_(round_up(out_[2] * out_[3], kernels_.lanes)) {
    traits_.description = "resize";
    traits_.cycles += static_cast<double>(out_[1] * out_[2] * context.vectors(out_[3]) * (rows_.taps + 1));
    traits_.scratch_bytes = rows_.taps * (row_floats_ * int64_t{sizeof(float)} + int64_t{sizeof(float*)});
    const NodeId input = context.node(id).inputs[0];
    if (context.node(input).type != DType::uint8) return;
    bytes_.emplace(columns_, context.layout(input));
    traits_.cycles = static_cast<double>(out_[1] * context.vectors(out_[2] * out_[3])) *
                         (epilogue_.cycles_per_vector() + static_cast<double>(rows_.taps)) +
                     static_cast<double>(std::min(in_[1], out_[1] * rows_.taps)) * bytes_->cycles(kernels_.lanes);
    traits_.scratch_bytes += bytes_->scratch_bytes();
  }

  Range input_rows(int64_t row) const override {
    return is_ordered_ ? Range{rows_.first[row], rows_.first[row] + rows_.taps} : Range{0, in_[1]};
  }

  void run(const Operands& operands, Range rows, Range channels, std::byte* memory) const override {
    auto* scratch = reinterpret_cast<float*>(memory);
    const Image& input = operands.inputs[0];
    const int64_t taps = rows_.taps;
    auto* sources = reinterpret_cast<const float**>(scratch + taps * row_floats_);
    Range ready;  // the input rows in `scratch`, each at its number modulo `taps`
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const Range needed{rows_.first[row], rows_.first[row] + taps};
      for (int64_t y = needed.begin; y < needed.end; ++y) {
        float* resampled = scratch + y % taps * row_floats_;
        sources[y - needed.begin] = resampled;
        if (y >= ready.begin && y < ready.end) continue;
        if (bytes_) {
          bytes_->run(kernels_, input.at<uint8_t>(y, 0, 0), reinterpret_cast<uint8_t*>(sources + taps), resampled);
          continue;
        }
        kernels_.resample(input.at(y, 0, 0), input.pixel_stride, columns_.first.data(), columns_.weights.data(),
                          columns_.taps, out_[2], out_[3], {.data = resampled, .pixel_stride = out_[3]});
      }
      ready = needed;
      kernels_.blend(sources, taps == 1 ? nullptr : rows_.weights.data() + row * taps, taps, out_[2], out_[3],
                     epilogue_.sink(operands, row, 0, 0));
      epilogue_.complete(operands, row, 0, out_[2], channels);
    }
  }

 private:
  const Resampling& rows_;
  const Resampling& columns_;
  bool is_ordered_;
  int64_t row_floats_;
  std::optional<ByteResampler> bytes_;
};

}  // namespace

std::unique_ptr<Layer> make_resize_layer(const Context& context, NodeId id) {
  return std::make_unique<ResizeLayer>(context, id);
}

}  // namespace tercel::cpu

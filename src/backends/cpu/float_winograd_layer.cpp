#include <array>
#include <cmath>
#include <utility>

#include "backends/cpu/winograd_layer.hpp"

namespace tercel::cpu {
namespace {

constexpr int largest_span = 8;
using WeightTransform = std::array<std::array<float, 3>, largest_span>;

// A row for each of the kernels' points: the filter's polynomial there, over the product of the distances to the
// others.
WeightTransform weight_transform(int size) {
  constexpr std::array points{0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5};
  WeightTransform rows{};
  for (int i = 0; i <= size; ++i) {
    double divisor = 1;
    for (int j = 0; j <= size; ++j) divisor *= i == j ? 1 : points[i] - points[j];
    if (i == 0) divisor = std::abs(divisor);  // the input transform has the sign
    for (int power = 0; power < 3; ++power) rows[i][power] = static_cast<float>(std::pow(points[i], power) / divisor);
  }
  rows[size + 1] = {0, 0, 1};
  return rows;
}

class FloatWinogradLayer final : public WinogradLayer {
 public:
  FloatWinogradLayer(const Context& context, NodeId id, int size)
      : WinogradLayer(context, id, size, 1), zeros_(in_[3]) {}

 private:
  void transform_inputs(const WinogradTiles& tiles, const Source& input, int64_t top, int64_t left) const override {
    kernels_.winograd_input(tiles, input, top, left, zeros_.data());
  }

  void multiply(const DotArgs& args, float* products, int64_t tile_stride) const override {
    kernels_.dot(args, {.data = products, .pixel_stride = tile_stride});
  }

  void transform_outputs(const WinogradTiles& tiles, const Operands& operands, Range rows,
                         int64_t channel) const override {
    kernels_.winograd_output(tiles, rows.size(), out_[2], epilogue_.sink(operands, rows.begin, 0, channel));
  }

  // Transforms down the columns and then along the rows, each as a blend of three taps.
  void pack(const std::byte* weights, const Panel& panel, std::byte* packed) const override {
    const WeightTransform transform = weight_transform(size_);
    const int64_t depth = in_[3];
    const int64_t tap = terms_.packed_count(panel);
    std::vector<float> taps(12 * tap);
    for (int64_t i = 0; i < 9; ++i) {
      const Matrix filters = matrix_at(weights + (panel.channels.begin * 9 + i) * depth * sizeof(float), 1, 9 * depth);
      terms_.pack(kernels_, panel, filters, 0, depth, taps.data() + i * tap);
    }
    const auto blend = [&](const float* first, int64_t count, int point, float* result) {
      const std::array rows{first, first + count, first + 2 * count};
      kernels_.blend(rows.data(), transform[point].data(), 3, 1, count, {.data = result});
    };
    float* half = taps.data() + 9 * tap;
    for (int i = 0; i < size_ + 2; ++i) {
      blend(taps.data(), 3 * tap, i, half);
      for (int j = 0; j < size_ + 2; ++j)
        blend(half, tap, j, reinterpret_cast<float*>(packed) + (j * (size_ + 2) + i) * tap);
    }
  }

  std::vector<float> zeros_;
};

}  // namespace

std::unique_ptr<Layer> make_float_winograd_layer(Context& context, NodeId id, double cycles_to_beat) {
  if (!WinogradLayer::suits(context, id)) return nullptr;
  std::unique_ptr<WinogradLayer> best;
  for (const int size : {2, 4, 6}) {
    auto layer = std::make_unique<FloatWinogradLayer>(context, id, size);
    if (layer->traits().cycles >= cycles_to_beat) continue;
    cycles_to_beat = layer->traits().cycles;
    best = std::move(layer);
  }
  if (best) best->prepare(context);
  return best;
}

}  // namespace tercel::cpu

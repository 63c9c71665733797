// 3x3 convolutions by Winograd's F(size x size, 3x3): tiles are transformed, each position of a tile is one matrix
// product, and the products are transformed back.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "backends/cpu/layer.hpp"
#include "backends/cpu/panels.hpp"
#include "base/arithmetic.hpp"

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

std::vector<int32_t> consecutive(int64_t count) {
  std::vector<int32_t> offsets(count);
  std::iota(offsets.begin(), offsets.end(), 0);
  return offsets;
}

class WinogradLayer final : public Layer {
 public:
  WinogradLayer(const Context& context, NodeId id, int size)
      : Layer(context, id),
        window_(context.node(id).as<Dot>()->window),
        size_(size),
        positions_(int64_t{size + 2} * (size + 2)),
        per_row_(ceil_div(out_[2], size)),
        panels_(make_panels(kernels_, out_[3], 1, 1, in_[3])),
        terms_(consecutive(in_[3]), in_[3], 1),
        tile_floats_(round_up(in_[3], kernels_.lanes)),
        panel_floats_(round_up(std::ranges::max(panels_, {}, &Panel::width).width, kernels_.lanes)) {
    constexpr int64_t least_tiles = 12;
    constexpr int64_t least_streaming_tiles = 32;
    const int64_t tiles = ceil_div(out_[1], size) * per_row_;
    traits_.description = text("winograd", size, " 3x3");
    traits_.multiplies = tiles * positions_ * in_[3] * out_[3];
    traits_.weight_bytes = positions_ * in_[3] * total_width(panels_) * int64_t{sizeof(float)};
    traits_.row_granule = size;
    traits_.channel_starts = channel_starts(panels_);
    traits_.holds_weights = true;
    // Small weights stay in the cache beside a small block. Large ones pass through it once for each block.
    const bool streams = traits_.weight_bytes > context.cache_bytes / 2;
    const int64_t tile_bytes = positions_ * (tile_floats_ + panel_floats_) * int64_t{sizeof(float)};
    block_tiles_ = std::min(tiles, std::max(streams ? least_streaming_tiles : least_tiles,
                                            context.cache_bytes / (streams ? 2 : 4) / tile_bytes));
    traits_.scratch_bytes =
        positions_ * (position_stride(tile_floats_) + position_stride(panel_floats_)) * int64_t{sizeof(float)};

    const double transform_cycles = 1.5 + 0.3 * size;  // for a vector at a position
    const auto vectors = static_cast<double>(tiles * positions_) / static_cast<double>(kernels_.lanes);
    const double starved = std::max(1.0, 4.0 / static_cast<double>(tiles));  // too few tiles to hide the latency
    const int64_t passes = streams ? ceil_div(tiles, block_tiles_) : 1;
    traits_.cycles += vectors * static_cast<double>(tile_floats_ + total_width(panels_)) * transform_cycles +
                      with_streaming(starved * vectors * static_cast<double>(in_[3] * total_width(panels_)) / 2,
                                     traits_.weight_bytes + (passes - 1) * traits_.weight_bytes / 2);
  }

  void take_weights(Context& context, const Constant& weights) {
    zeros_.resize(tile_floats_);
    int64_t floats = 0;
    for (const Panel& panel : panels_) floats += positions_ * terms_.packed_count(panel);
    packed_ = weights.packed({size_, kernels_.lanes}, [&] {
      const auto memory = context.pages.allocate(floats * int64_t{sizeof(float)});
      const Constant::Elements elements = weights.elements();
      auto* packed = reinterpret_cast<float*>(memory.get());
      for (const Panel& panel : panels_) {
        pack(reinterpret_cast<const float*>(elements.get()), panel, packed);
        packed += positions_ * terms_.packed_count(panel);
      }
      return memory;
    });
  }

  Range input_rows(int64_t row) const override { return window_rows(window_[0], row); }

  void run(const Operands& operands, Range rows, Range channels, std::byte* scratch) const override {
    Source input = source(operands);
    input.height = input_rows(rows.end - 1).end;  // a last tile may hang over rows that nobody has computed
    const int64_t tiles = ceil_div(rows.size(), size_) * per_row_;
    const int64_t blocks = ceil_div(tiles, block_tiles_);
    int64_t completed = 0;
    for (int64_t index = 0; index < blocks; ++index) {
      const Range block = part_of({0, tiles}, index, blocks);
      const WinogradTiles inputs{size_,
                                 block.begin,
                                 block.size(),
                                 per_row_,
                                 in_[3],
                                 reinterpret_cast<float*>(scratch),
                                 position_stride(tile_floats_),
                                 tile_floats_};
      kernels_.winograd_input(inputs, input, rows.begin - window_[0].before, -window_[1].before, zeros_.data());
      const auto* next_weights = reinterpret_cast<const float*>(packed_.get());
      for (const Panel& panel : panels_) {
        const float* weights = std::exchange(next_weights, next_weights + positions_ * terms_.packed_count(panel));
        if (!panel.is_within(channels)) continue;
        const WinogradTiles products = multiply(inputs, panel, weights);
        kernels_.winograd_output(products, rows.size(), out_[2],
                                 epilogue_.sink(operands, rows.begin, 0, panel.channels.begin));
      }
      const int64_t whole_rows = std::min(rows.size(), block.end / per_row_ * size_);
      if (whole_rows > completed)
        epilogue_.complete(operands, {rows.begin + completed, rows.begin + whole_rows}, out_[2], channels);
      completed = whole_rows;
    }
  }

 private:
  // An odd number of cache lines, so that the positions of a tile fall into different sets.
  int64_t position_stride(int64_t tile_floats) const { return round_up(block_tiles_ * tile_floats, 32) + 16; }

  WinogradTiles multiply(const WinogradTiles& inputs, const Panel& panel, const float* weights) const {
    WinogradTiles products = inputs;
    products.channels = panel.channels.size();
    products.transformed += positions_ * inputs.position_stride;
    products.position_stride = position_stride(panel_floats_);
    products.tile_stride = round_up(panel.width, kernels_.lanes);
    DotArgs args{.pixel_stride = tile_floats_,
                 .left_in_row = inputs.count + 1,
                 .offsets = terms_.offsets(panel).data(),
                 .depth = std::ssize(terms_.offsets(panel)),
                 .paired = panel.paired,
                 .prefetch = true,
                 .pixels = inputs.count,
                 .channels = panel.width};
    Sink sink{.pixel_stride = products.tile_stride};
    for (int64_t position = 0; position < positions_; ++position) {
      args.input = inputs.transformed + position * inputs.position_stride;
      args.weights = weights + position * terms_.packed_count(panel);
      sink.data = products.transformed + position * products.position_stride;
      kernels_.dot(args, sink);
    }
    return products;
  }

  // Transforms down the columns and then along the rows, each as a blend of three taps.
  void pack(const float* weights, const Panel& panel, float* packed) const {
    const WeightTransform transform = weight_transform(size_);
    const int64_t depth = in_[3];
    const int64_t tap = terms_.packed_count(panel);
    std::vector<float> taps(12 * tap);
    for (int64_t i = 0; i < 9; ++i) {
      const Matrix filters{const_cast<float*>(weights) + (panel.channels.begin * 9 + i) * depth, 1, 9 * depth};
      terms_.pack(kernels_, panel, filters, 0, depth, taps.data() + i * tap);
    }
    const auto blend = [&](const float* first, int64_t count, int point, float* result) {
      const std::array rows{first, first + count, first + 2 * count};
      kernels_.blend(rows.data(), transform[point].data(), 3, 1, count, {.data = result});
    };
    float* half = taps.data() + 9 * tap;
    for (int i = 0; i < size_ + 2; ++i) {
      blend(taps.data(), 3 * tap, i, half);
      for (int j = 0; j < size_ + 2; ++j) blend(half, tap, j, packed + (j * (size_ + 2) + i) * tap);
    }
  }

  Window window_;
  int size_;
  int64_t positions_;
  int64_t per_row_;
  std::vector<Panel> panels_;
  Terms terms_;
  int64_t tile_floats_;
  int64_t panel_floats_;
  int64_t block_tiles_ = 0;

  std::vector<float> zeros_;
  Constant::Elements packed_;
};

}  // namespace

std::unique_ptr<Layer> make_winograd_layer(Context& context, NodeId id, double cycles_to_beat) {
  const Node& node = context.node(id);
  const Dot& dot = *node.as<Dot>();
  const Known* weights = context.node(node.inputs[1]).as<Known>();
  const auto suits = [](const WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1 && axis.spread == 1;
  };
  if (!weights || dot.groups != 1 || !suits(dot.window[0]) || !suits(dot.window[1]) ||
      context.layout(node.inputs[0]).strides[3] != 1) {
    return nullptr;
  }
  std::unique_ptr<WinogradLayer> best;
  for (const int size : {2, 4, 6}) {
    auto layer = std::make_unique<WinogradLayer>(context, id, size);
    if (layer->traits().cycles >= cycles_to_beat) continue;
    cycles_to_beat = layer->traits().cycles;
    best = std::move(layer);
  }
  if (best) best->take_weights(context, *weights->constant);
  return best;
}

}  // namespace tercel::cpu

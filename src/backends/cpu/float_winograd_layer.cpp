#include <array>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "backends/cpu/narrow_weights.hpp"
#include "backends/cpu/sharing.hpp"
#include "backends/cpu/winograd_layer.hpp"
#include "base/error.hpp"

namespace tercel::cpu {
namespace {

constexpr int largest_span = 8;
using WeightTransform = std::array<std::array<float, largest_span>, largest_span>;

// A row for each of the kernels' points: the filter's polynomial there, over the product of the distances to the
// others.
WeightTransform weight_transform(int span, int taps) {
  constexpr std::array points{0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5};
  WeightTransform rows{};
  for (int i = 0; i < span - 1; ++i) {
    double divisor = 1;
    for (int j = 0; j < span - 1; ++j) divisor *= i == j ? 1 : points[i] - points[j];
    if (i == 0) divisor = std::abs(divisor);  // the input transform has the sign
    for (int power = 0; power < taps; ++power)
      rows[i][power] = static_cast<float>(std::pow(points[i], power) / divisor);
  }
  rows[span - 1][taps - 1] = 1;
  return rows;
}

class FloatWinogradLayer final : public WinogradLayer {
 public:
  FloatWinogradLayer(const Context& context, NodeId id, int size, const TermForm& form, const HalfKernels* halves)
      : WinogradLayer(context, id, size, form),
        halves_(halves),
        dot_(halves               ? halves->dot
             : form.is_factored() ? kernels_.factored->dot
                                  : kernels_.dot),
        zeros_(depth_) {
    if (halves) traits_.description += text(" in ", name_of(halves->type));
  }

 private:
  void transform_inputs(const WinogradTiles& tiles, const Source& input, int64_t top, int64_t left) const override {
    if (is_line_ && window_[1] == WindowAxis{} && out_[2] == 1)
      return kernels_.line_input(tiles, input, top, zeros_.data());
    if (is_line_) return transform_rows_of_taps(tiles, input, top, left);
    kernels_.winograd_input(tiles, input, top, left, zeros_.data());
    for (int64_t position = 0; halves_ && position < positions_; ++position) {
      const Matrix terms{tiles.transformed + position * tiles.position_stride, tiles.tile_stride, 1};
      halves_->round(terms, terms, tiles.count, tiles.channels);
    }
  }

  // A tile at a time, since each has its own part of the row inside the image.
  void transform_rows_of_taps(const WinogradTiles& tiles, const Source& input, int64_t top, int64_t left) const {
    const int64_t channels = in_[3];
    const int64_t taps = window_[1].size;
    for (int64_t tile = 0; tile < tiles.count; ++tile) {
      const auto [y, x] = std::div(tiles.first + tile, tiles.per_row);
      const int64_t start = left + x * window_[1].stride;
      const Range inside{std::max<int64_t>(-start, 0), std::min(taps, input.width - start)};
      float* terms = tiles.transformed + tile * tiles.tile_stride;
      for (int64_t position = 0; inside.size() < taps && position < positions_; ++position)
        std::fill_n(terms + position * tiles.position_stride, depth_, 0.0F);
      const int64_t at_once = input.pixel_stride == channels ? inside.size() : 1;
      for (int64_t tap = inside.begin; tap < inside.end; tap += at_once) {
        Source column = input;
        column.data += (start + tap) * input.pixel_stride;
        kernels_.line_input({size_, y, 1, 1, at_once * channels, terms + tap * channels, tiles.position_stride}, column,
                            top, zeros_.data());
      }
    }
  }

  void multiply(const DotArgs& args, float* products, int64_t tile_stride) const override {
    dot_(args, {.data = products, .pixel_stride = tile_stride});
  }

  void transform_outputs(const WinogradTiles& tiles, const Operands& operands, Range rows,
                         int64_t channel) const override {
    RowSink sink = epilogue_.sink(operands, rows.begin, 0, channel);
    if (!is_line_) return kernels_.winograd_output(tiles, rows.size(), out_[2], sink);
    if (out_[2] == 1) {  // a dilated line is an image with as many columns
      sink.pixel_stride = std::exchange(sink.row_stride, sink.row_stride * tiles.per_row);
      sink.residual_stride = std::exchange(sink.residual_row_stride, sink.residual_row_stride * tiles.per_row);
    }
    kernels_.line_output(tiles, rows.size() * out_[2], sink);
  }

  // Transforms down the columns and then along the rows, each as a blend of the taps.
  void pack(const Array& weights, const Panel& panel, std::byte* packed) const override {
    const int span = is_line_ ? largest_span : size_ + 2;
    const int height = span + 1 - size_;
    const int64_t width = is_line_ ? 1 : height;
    const int64_t count = height * width;
    const WeightTransform transform = weight_transform(span, height);
    const int64_t depth = in_[3];
    const int64_t tap = terms_.packed_count(panel);
    std::vector<float> taps((count + width) * tap);
    const int64_t columns = window_[1].size;
    for (int64_t i = 0; i < height * columns; ++i) {
      const int64_t corner = weights.layout.position({0, panel.channels.begin, i / columns, i % columns, 0});
      const Matrix filters =
          matrix_at(weights.data + corner * sizeof(float), weights.layout.strides[4], weights.layout.strides[1]);
      terms_.pack(kernels_, panel, filters, is_line_ ? i % columns * depth : 0, depth,
                  taps.data() + (is_line_ ? i / columns : i) * tap);
    }
    const auto blend = [&](const float* first, int64_t floats, int point, float* result) {
      std::array<const float*, largest_span> rows{};
      for (int i = 0; i < height; ++i) rows[i] = first + i * floats;
      kernels_.blend(rows.data(), transform[point].data(), height, 1, floats, {.data = result});
    };
    std::vector<float> unrounded(halves_ ? positions_ * tap : 0);
    float* positions = halves_ ? unrounded.data() : reinterpret_cast<float*>(packed);
    float* half = taps.data() + count * tap;
    for (int i = 0; i < span; ++i) {
      blend(taps.data(), width * tap, i, is_line_ ? positions + i * tap : half);
      for (int j = 0; !is_line_ && j < span; ++j) blend(half, tap, j, positions + (j * span + i) * tap);
    }
    if (halves_) halves_->round({positions, 0, 1}, matrix_at(packed, 0, 1), 1, positions_ * tap);
  }

  const HalfKernels* halves_;
  decltype(Kernels::dot) dot_;
  std::vector<float> zeros_;
};

}  // namespace

std::unique_ptr<Layer> make_float_winograd_layer(Context& context, NodeId id, const HalfKernels* halves,
                                                 bool may_factor, double cycles_to_beat) {
  const WinogradLayer::Kind kind = WinogradLayer::kind_of(context, id);
  if (kind == WinogradLayer::Kind::unsuited) return nullptr;
  std::unique_ptr<WinogradLayer> best;
  const auto consider = [&](int size, const TermForm& form, const HalfKernels* own) {
    auto layer = std::make_unique<FloatWinogradLayer>(context, id, size, form, own);
    const double cycles = shared_cycles(context, *layer);
    if (cycles >= cycles_to_beat) return;
    cycles_to_beat = cycles;
    best = std::move(layer);
  };
  for (const int size : {2, 4, 6}) {
    if (kind == WinogradLayer::Kind::line && size + context.node(id).as<Dot>()->window[0].size - 1 != largest_span)
      continue;
    // Longer transforms magnify the rounding to 16 bits too much, and fewer channels may not fill a group.
    const int longest = halves && halves->type == Storage::float16 ? 4 : 2;
    const bool may_round = kind == WinogradLayer::Kind::square && size <= longest &&
                           context.node(context.node(id).inputs[0]).shape[3] >= 4;
    const HalfKernels* own = may_round ? halves : nullptr;
    consider(size, own ? TermForm::of(*own) : TermForm::of(context.kernels), own);
    if (may_factor) consider(size, TermForm::factored(), nullptr);
  }
  if (best) best->prepare(context);
  return best;
}

}  // namespace tercel::cpu

#include "backends/cpu/kernels/entries.hpp"
#include "backends/cpu/kernels/sink.hpp"
#include "backends/cpu/kernels/window.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

// `Pixels` outputs from `column` on, whose windows all have the taps of the first.
template <int Pixels, bool Average>
HWY_INLINE void pool_pixels(const WindowArgs& args, const Averaging* averaging, int64_t row, const TapRange& down,
                            int64_t column) {
  const Source& image = args.input;
  const TapRange across = taps_within(args.horizontal, column, 0, image.width);
  const float* const corner = image.data + down.position * image.row_stride + across.position * image.pixel_stride;
  const int64_t row_step = args.vertical.dilation * image.row_stride;
  const int64_t tap_step = args.horizontal.dilation * image.pixel_stride;
  const int64_t pixel_step = args.horizontal.stride * image.pixel_stride;
  float scale = 1;
  if constexpr (Average) {
    const TapRange rows = taps_within(args.vertical, row, averaging->top, averaging->bottom);
    const TapRange columns = taps_within(args.horizontal, column, averaging->left, averaging->right);
    scale /= static_cast<float>(most(1, (rows.end - rows.begin) * (columns.end - columns.begin)));
  }
  for_each_vector(args.channels, [&](int64_t channel, const auto& used) TERCEL_INLINE_LAMBDA {
    Vec results[Pixels][1];
    TERCEL_UNROLL
    for (int p = 0; p < Pixels; ++p) results[p][0] = splat(Average ? 0 : -__builtin_inff());
    const float* line = corner + channel;
    for (int64_t y = down.begin; y < down.end; ++y, line += row_step) {
      const float* tap = line;
      for (int64_t x = across.begin; x < across.end; ++x, tap += tap_step) {
        const float* input = tap;
        TERCEL_UNROLL
        for (int p = 0; p < Pixels; ++p, step_on(input, pixel_step)) {
          results[p][0] = Average ? results[p][0] + used.load(input) : hn::Max(used.load(input), results[p][0]);
        }
      }
    }
    TERCEL_UNROLL
    for (int p = 0; p < (Average ? Pixels : 0); ++p) results[p][0] = results[p][0] * splat(scale);
    finish(results, args.sink, target_at(args.sink, row, column, channel), used);
  });
}

template <bool Average>
void pool_rows(const WindowArgs& args, const Averaging* averaging) {
  const Taps& across = args.horizontal;
  const auto are_inside = [&](int64_t column, int64_t pixels) {
    const int64_t left = across.first + column * across.stride;
    return column + pixels <= args.columns && left >= 0 &&
           left + (pixels - 1) * across.stride + (across.count - 1) * across.dilation < args.input.width;
  };
  for (int64_t row = 0; row < args.rows; ++row) {
    const TapRange down = taps_within(args.vertical, row, 0, args.input.height);
    for (int64_t column = 0; column < args.columns;) {
      if (are_inside(column, 8)) {
        pool_pixels<8, Average>(args, averaging, row, down, column);
        column += 8;
      } else if (are_inside(column, 3)) {
        pool_pixels<3, Average>(args, averaging, row, down, column);
        column += 3;
      } else {
        pool_pixels<1, Average>(args, averaging, row, down, column++);
      }
    }
  }
}

}  // namespace

void pool(const WindowArgs& args, const Averaging* averaging) {
  averaging ? pool_rows<true>(args, averaging) : pool_rows<false>(args, averaging);
}

}  // namespace tercel::cpu::TERCEL_ISA

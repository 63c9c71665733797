// A tile is a few neighbouring pixels of one row, in one vector of channels. For each row of taps it holds the weights
// in registers, and loads each input once for all the outputs that it touches. Borders are skipped, never padded.
#include "backends/cpu/kernels/entries.hpp"
#include "backends/cpu/kernels/sink.hpp"
#include "backends/cpu/kernels/window.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

// A strip of tiles, one above the other, is walked downwards in blocks of channels, so that the rows which one tile
// shares with the next are still in the first-level cache.
constexpr int64_t channel_block = 128;
constexpr int64_t long_row = 4096;

struct Strip {
  const WindowArgs& args;
  const float* weights;
  int64_t column;
  int64_t pixels;
  int64_t first_channel;
  int64_t channels;
};

// Adds one row of `Width` taps. With `Guarded`, only the input columns whose bits are set in `present` exist.
template <int Width, int Stride, bool Guarded, int Pixels, class Lanes>
HWY_INLINE void add_taps(Vec (&sums)[Pixels][1], const float* input, int64_t pixel_stride, const float* weights,
                         uint32_t present, const Lanes& used) {
  Vec taps[Width];
  TERCEL_UNROLL
  for (int t = 0; t < Width; ++t) taps[t] = in_register(Whole::load(weights + t * lanes));
  TERCEL_UNROLL
  for (int column = 0; column < (Pixels - 1) * Stride + Width; ++column, step_on(input, pixel_stride)) {
    if (Guarded && HWY_UNLIKELY((present & (1U << column)) == 0)) continue;
    const Vec x = Width > Stride ? in_register(used.load(input)) : used.load(input);
    TERCEL_UNROLL
    for (int t = 0; t < Width; ++t) {
      const int p = (column - t) / Stride;
      if (column >= t && (column - t) % Stride == 0 && p < Pixels) sums[p][0] = hn::MulAdd(x, taps[t], sums[p][0]);
    }
  }
}

// A bit for each of `count` columns, `step` apart from `first` on, that lies in the image.
HWY_INLINE uint32_t present_columns(int64_t first, int64_t step, int64_t count, int64_t width) {
  const TapRange range = taps_within({count, first, 1, step}, 0, 0, width);
  return (1U << range.end) - (1U << range.begin);
}

// A `Width` of 0 takes any window, a tap at a time.
template <int Width, int Stride, int Pixels, bool Guarded>
HWY_NOINLINE void depthwise_strip(const Strip& strip, uint32_t present) {
  const WindowArgs& args = strip.args;
  const Taps& across = args.horizontal;
  const int64_t left = across.first + strip.column * across.stride;
  const int64_t pixel_stride = args.input.pixel_stride;
  const int64_t row_step = args.input.row_stride * args.vertical.dilation;
  // The processor does not foresee a walk down long rows, so there the next row is prefetched.
  const bool is_far = args.input.row_stride >= long_row;
  const int64_t weight_row = across.count * lanes;
  const int64_t taps = across.count * args.vertical.count;
  for (int64_t row = 0; row < args.rows; ++row) {
    const TapRange down = taps_within(args.vertical, row, 0, args.input.height);
    const float* const corner = args.input.data + down.position * args.input.row_stride + left * pixel_stride;
    const float* const first_weights = strip.weights + down.begin * weight_row;
    const Target row_target = target_at(args.sink, row, strip.column, 0);
    for_each_vector(strip.channels, [&](int64_t offset, const auto& used) TERCEL_INLINE_LAMBDA {
      const int64_t channel = strip.first_channel + offset;
      Vec sums[Pixels][1];
      const Vec bias = load_bias(args.sink, channel, used);
      TERCEL_UNROLL
      for (int p = 0; p < Pixels; ++p) sums[p][0] = bias;
      const float* input = corner + channel;
      const float* weights = first_weights + channel * taps;
      for (int64_t tap = down.begin; tap < down.end; ++tap, input += row_step, weights += weight_row) {
        if constexpr (Width > 0) {
          add_taps<Width, Stride, Guarded>(sums, input, pixel_stride, weights, present, used);
        } else {
          for (int64_t t = 0; t < across.count; ++t) {
            const int64_t shift = t * across.dilation;
            const uint32_t bits = Guarded ? present_columns(left + shift, across.stride, Pixels, args.input.width) : 0;
            add_taps<1, 1, Guarded>(sums, input + shift * pixel_stride, pixel_stride * across.stride,
                                    weights + t * lanes, bits, used);
          }
        }
      }
      if (is_far) {
        const float* output = row_target.data + channel + args.sink.row_stride;
        TERCEL_UNROLL
        for (int p = 0; p < Pixels; ++p, step_on(output, args.sink.pixel_stride)) __builtin_prefetch(output, 1);
        TERCEL_UNROLL
        for (int p = 0; p < Pixels * Stride; ++p) __builtin_prefetch(input + (p + 1) * pixel_stride);
      }
      const Target target{row_target.data + channel, row_target.residual ? row_target.residual + channel : nullptr,
                          channel};
      finish(sums, args.sink, target, used, Guarded ? strip.pixels : Pixels);
    });
  }
}

template <int Width, int Stride, int Pixels>
HWY_INLINE void guard_strip(const Strip& strip) {
  const Taps& across = strip.args.horizontal;
  const int64_t left = across.first + strip.column * across.stride;
  const int64_t span = (Pixels - 1) * across.stride + (across.count - 1) * across.dilation + 1;
  if (strip.pixels == Pixels && left >= 0 && left + span <= strip.args.input.width) {
    return depthwise_strip<Width, Stride, Pixels, false>(strip, 0);
  }
  depthwise_strip<Width, Stride, Pixels, true>(strip,
                                               Width > 0 ? present_columns(left, 1, span, strip.args.input.width) : 0);
}

template <int Width, int Stride>
void depthwise_window(const WindowArgs& args, const float* weights) {
  for (int64_t channel = 0; channel < args.channels; channel += channel_block) {
    Strip strip{args, weights, 0, 0, channel, least(channel_block, args.channels - channel)};
    for (int64_t strips = (args.columns + 7) / 8; strips > 0; --strips, strip.column += strip.pixels) {
      const int64_t left = args.columns - strip.column;
      strip.pixels = left >= 7 * strips ? (left + strips - 1) / strips : least(left, 8);
      if (strip.pixels == 8) {
        guard_strip<Width, Stride, 8>(strip);
      } else if (strip.pixels > 4) {
        guard_strip<Width, Stride, 7>(strip);
      } else {
        guard_strip<Width, Stride, 4>(strip);
      }
    }
  }
}

// Outputs that lie a dilation apart read inputs that lie a dilation apart: each such phase is an undilated window.
void depthwise_phases(const WindowArgs& args, const float* weights) {
  const int64_t dilation = args.horizontal.dilation;
  for (int64_t phase = 0; phase < least(dilation, args.columns); ++phase) {
    const int64_t first = args.horizontal.first + phase;
    const int64_t input_phase = (first % dilation + dilation) % dilation;
    WindowArgs part = args;
    part.horizontal = {args.horizontal.count, (first - input_phase) / dilation, 1, 1};
    part.columns = (args.columns - phase + dilation - 1) / dilation;
    part.input.data += input_phase * args.input.pixel_stride;
    part.input.pixel_stride *= dilation;
    part.input.width = (args.input.width - input_phase + dilation - 1) / dilation;
    const Target target = target_at(args.sink, phase, 0);
    part.sink.data = target.data;
    part.sink.residual = target.residual;
    part.sink.pixel_stride *= dilation;
    part.sink.residual_stride *= dilation;
    depthwise(part, weights);
  }
}

}  // namespace

void depthwise(const WindowArgs& args, const float* weights) {
  const auto [width, first, stride, dilation] = args.horizontal;
  if (dilation > 1 && stride == 1) return depthwise_phases(args, weights);
  if (dilation == 1 && stride == 1 && width == 3) return depthwise_window<3, 1>(args, weights);
  if (dilation == 1 && stride == 2 && width == 3) return depthwise_window<3, 2>(args, weights);
  if (dilation == 1 && stride == 1 && width == 5) return depthwise_window<5, 1>(args, weights);
  if (dilation == 1 && stride == 2 && width == 5) return depthwise_window<5, 2>(args, weights);
  if (dilation == 1 && stride == 1 && width == 7) return depthwise_window<7, 1>(args, weights);
  depthwise_window<0, 0>(args, weights);
}

}  // namespace tercel::cpu::TERCEL_ISA

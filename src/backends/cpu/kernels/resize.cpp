#include "backends/cpu/kernels/entries.hpp"
#include "backends/cpu/kernels/sink.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

// The sum over t < taps of weights[t] * tap(t). A `Taps` of 0 means any number. Each operation rounds, as it must for a
// quantized image.
template <int Taps, class Tap>
HWY_INLINE Vec weighted_sum(const float* weights, int64_t taps, const Tap& tap) {
  if constexpr (Taps == 1) return tap(0);
  Vec sum = tap(0) * splat(weights[0]);
  for (int64_t t = 1; t < (Taps > 0 ? Taps : taps); ++t) sum = sum + tap(t) * splat(weights[t]);
  return sum;
}

// Sets each vector of each pixel to `sum(pixel, channel, lanes)`.
template <class Sum>
HWY_INLINE void fill(int64_t pixels, int64_t channels, const Sink& shared_sink, const Sum& sum) {
  constexpr int run = 4;
  const Sink sink = shared_sink;  // a copy, which the stores cannot alias
  const int64_t in_runs = channels / (run * lanes) * (run * lanes);
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    for (int64_t channel = 0; channel < in_runs; channel += run * lanes) {
      Vec sums[1][run];
      TERCEL_UNROLL
      for (int v = 0; v < run; ++v) sums[0][v] = sum(pixel, channel + v * lanes, Whole());
      finish(sums, sink, target_at(sink, pixel, channel), Whole());
    }
    for_each_vector(channels - in_runs, [&](int64_t rest, const auto& used) TERCEL_INLINE_LAMBDA {
      finish(sum(pixel, in_runs + rest, used), sink, target_at(sink, pixel, in_runs + rest), used);
    });
  }
}

template <class Work>
HWY_INLINE void with_taps(int64_t taps, const Work& work) {
  taps == 1 ? work(hwy::SizeTag<1>()) : taps == 2 ? work(hwy::SizeTag<2>()) : work(hwy::SizeTag<0>());
}

}  // namespace

void resample(const float* input, int64_t pixel_stride, const int32_t* first, const float* weights, int64_t taps,
              int64_t pixels, int64_t channels, const Sink& sink) {
  with_taps(taps, [&]<size_t Taps>(hwy::SizeTag<Taps>) TERCEL_INLINE_LAMBDA {
    fill(pixels, channels, sink, [&](int64_t pixel, int64_t channel, const auto& used) TERCEL_INLINE_LAMBDA {
      const float* start = input + first[pixel] * pixel_stride + channel;
      return weighted_sum<Taps>(Taps == 1 ? weights : weights + pixel * taps, taps,
                                [&](int64_t t) TERCEL_INLINE_LAMBDA { return used.load(start + t * pixel_stride); });
    });
  });
}

void blend(const float* const* rows, const float* weights, int64_t taps, int64_t pixels, int64_t channels,
           const Sink& sink) {
  // Where nothing tells channels apart, a dense row is one long pixel and no vector is ragged.
  if (sink.pixel_stride == channels && (!sink.residual || sink.residual_stride == channels) && !sink.slopes) {
    channels *= pixels;
    pixels = 1;
  }
  with_taps(taps, [&]<size_t Taps>(hwy::SizeTag<Taps>) TERCEL_INLINE_LAMBDA {
    fill(pixels, channels, sink, [&](int64_t pixel, int64_t channel, const auto& used) TERCEL_INLINE_LAMBDA {
      const int64_t at = pixel * channels + channel;
      return weighted_sum<Taps>(weights, taps, [&](int64_t t) TERCEL_INLINE_LAMBDA { return used.load(rows[t] + at); });
    });
  });
}

}  // namespace tercel::cpu::TERCEL_ISA

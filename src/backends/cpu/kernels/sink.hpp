// The tail that every spatial kernel ends with. Its choices are run-time flags, tested once for a tile of sums.
#pragma once

#include "backends/cpu/kernels/simd.hpp"

namespace tercel::cpu::TERCEL_ISA {

// Where a tile of sums lies in a sink.
struct Target {
  float* data;
  const float* residual;
  int64_t channel;
};

HWY_INLINE Target target_at(const Sink& sink, int64_t pixel, int64_t channel) {
  return {sink.data + pixel * sink.pixel_stride + channel,
          sink.residual ? sink.residual + pixel * sink.residual_stride + channel : nullptr, channel};
}

HWY_INLINE Target target_at(const RowSink& sink, int64_t row, int64_t pixel, int64_t channel) {
  Target target = target_at(sink, pixel, channel);
  target.data += row * sink.row_stride;
  if (target.residual) target.residual += row * sink.residual_row_stride;
  return target;
}

template <class Lanes>
HWY_INLINE Vec load_bias(const Sink& sink, int64_t channel, const Lanes& last) {
  return sink.bias ? last.load(sink.bias + channel) : zero();
}

// Takes sums that hold their bias to the sink, for the first `count` pixels. `last` has the last vector's lanes.
template <int Pixels, int Vectors, class Lanes>
HWY_INLINE void finish(Vec (&sums)[Pixels][Vectors], const Sink& sink, Target target, const Lanes& last,
                       int64_t count = Pixels) {
  const auto load = [&](const float* from, int v) TERCEL_INLINE_LAMBDA {
    return v + 1 < Vectors ? Whole::load(from + v * lanes) : last.load(from + v * lanes);
  };
  const auto transform = [&](const auto& function) TERCEL_INLINE_LAMBDA {
    TERCEL_UNROLL
    for (int i = 0; i < Pixels * Vectors; ++i) {
      sums[i % Pixels][i / Pixels] = function(sums[i % Pixels][i / Pixels], i / Pixels);
    }
  };
  if (target.residual) {
    const int64_t stride = sink.residual_stride;
    TERCEL_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      if (p >= count) break;
      TERCEL_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[p][v] = sums[p][v] + load(target.residual, v);
      step_on(target.residual, stride);
    }
  }
  const Activation& activation = sink.activation;
  if (activation.kind == Activation::Kind::clamp) {
    transform([&](Vec x, int /*v*/) TERCEL_INLINE_LAMBDA { return at_least(x, splat(activation.low)); });
    if (activation.high != __builtin_inff()) {
      transform([&](Vec x, int /*v*/) TERCEL_INLINE_LAMBDA { return at_most(x, splat(activation.high)); });
    }
  } else if (activation.kind == Activation::Kind::prelu) {
    transform([&](Vec x, int v) TERCEL_INLINE_LAMBDA { return prelu(x, load(sink.slopes + target.channel, v)); });
  } else if (activation.kind == Activation::Kind::gate) {
    transform([&](Vec x, int /*v*/) TERCEL_INLINE_LAMBDA {
      return gate(x, splat(activation.scale), splat(activation.shift), splat(activation.low), splat(activation.high));
    });
  }
  const int64_t stride = sink.pixel_stride;
  TERCEL_UNROLL
  for (int p = 0; p < Pixels; ++p) {
    if (p >= count) break;
    TERCEL_UNROLL
    for (int v = 0; v + 1 < Vectors; ++v) Whole::store(sums[p][v], target.data + v * lanes);
    last.store(sums[p][Vectors - 1], target.data + (Vectors - 1) * lanes);
    step_on(target.data, stride);
  }
}

template <class Lanes>
HWY_INLINE void finish(Vec sum, const Sink& sink, Target target, const Lanes& last) {
  Vec sums[1][1]{{sum}};
  finish(sums, sink, target, last);
}

}  // namespace tercel::cpu::TERCEL_ISA

// The tail of the integer kernels.
#pragma once

#include "backends/cpu/kernels/elements.hpp"

namespace tercel::cpu::TERCEL_ISA {

// What the sums of the vector at `channel` begin with.
template <class Lanes>
HWY_INLINE Ints first_sum(const IntegerSink& sink, int64_t channel, const Lanes& used) {
  const Ints correction = sink.corrections ? hn::LoadU(ints, sink.corrections + channel) : hn::Zero(ints);
  return sink.bias ? correction + used.load(ints, sink.bias + channel) : correction;
}

// For scaled results wider than a byte. It is out of line, or the compiler would spill sums on the way to bytes too.
HWY_NOINLINE inline void finish_wide(const Ints* sums, int64_t pixels, int64_t vectors, const IntegerSink& sink,
                                     int64_t offset, int64_t channel, int64_t channels) {
  const Quantizer quantizer = sink.quantizer;
  for (int64_t p = 0; p < pixels; ++p) {
    const int64_t first = offset + p * sink.pixel_stride + channel;
    for_each_vector(channels, [&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA {
      const Vec scaled = hn::ConvertTo(floats, sums[p * vectors + at / lanes]) * used.load(sink.scales + channel + at);
      if (quantizer.element == Element::float32) return used.store(scaled, static_cast<float*>(sink.data) + first + at);
      store_low_bits(quantized(scaled, quantizer), static_cast<uint16_t*>(sink.data) + first + at, used);
    });
  }
}

// Takes the sums to the sink, from the pixel that is `offset` elements into it on. `last` has the last vector's lanes.
template <int Pixels, int Vectors, class Lanes>
HWY_INLINE void finish(const Ints (&sums)[Pixels][Vectors], const IntegerSink& sink, int64_t offset, int64_t channel,
                       const Lanes& last) {
  const Quantizer quantizer = sink.quantizer;  // a copy, which the stores cannot alias
  const int64_t stride = sink.pixel_stride;
  if (HWY_LIKELY(quantizer.element <= Element::int8)) {
    const float* const scales = sink.scales + channel;
    TERCEL_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Vec scale = v + 1 < Vectors ? Whole::load(scales + v * lanes) : last.load(scales + v * lanes);
      uint8_t* target = static_cast<uint8_t*>(sink.data) + offset + channel + v * lanes;
      TERCEL_UNROLL
      for (int p = 0; p < Pixels; ++p, step_on(target, stride)) {
        const Ints bits = quantized(hn::ConvertTo(floats, sums[p][v]) * scale, quantizer);
        v + 1 < Vectors ? store_low_bits(bits, target, Whole()) : store_low_bits(bits, target, last);
      }
    }
  } else if (quantizer.element == Element::int32) {
    int32_t* target = static_cast<int32_t*>(sink.data) + offset + channel;
    TERCEL_UNROLL
    for (int p = 0; p < Pixels; ++p, step_on(target, stride)) {
      TERCEL_UNROLL
      for (int v = 0; v + 1 < Vectors; ++v) Whole::store(ints, sums[p][v], target + v * lanes);
      if (Vectors == 1 && last.count() == 1) {  // the pixels' corrections, which are read again at once
        *target = hn::GetLane(sums[p][0]);
      } else {
        last.store(ints, sums[p][Vectors - 1], target + (Vectors - 1) * lanes);
      }
    }
  } else {
    Ints saved[Pixels * Vectors];
    TERCEL_UNROLL
    for (int i = 0; i < Pixels * Vectors; ++i) saved[i] = sums[i / Vectors][i % Vectors];
    finish_wide(saved, Pixels, Vectors, sink, offset, channel, (Vectors - 1) * lanes + last.count());
  }
}

}  // namespace tercel::cpu::TERCEL_ISA

// The tail of the integer kernels.
#pragma once

#include "backends/cpu/kernels/arm.hpp"

namespace tercel::cpu::TERCEL_ISA {

// What the sums of the vector at `channel` begin with.
template <class Lanes>
HWY_INLINE Ints first_sum(const IntegerSink& sink, int64_t channel, const Lanes& used) {
  const Ints correction = sink.corrections ? hn::LoadU(ints, sink.corrections + channel) : hn::Zero(ints);
  return sink.bias ? correction + used.load(ints, sink.bias + channel) : correction;
}

// For all scaled results but packed bytes: takes one vector of sums to element `at` of the sink.
template <class Lanes>
HWY_INLINE void store_scaled(Ints sums, const IntegerSink& sink, int64_t at, int64_t channel, const Lanes& used) {
  const Quantizer& quantizer = sink.quantizer;
  const Vec scaled = hn::ConvertTo(floats, sums) * used.load(sink.scales + channel);
  if (quantizer.element == Element::float32) return used.store(scaled, static_cast<float*>(sink.data) + at + channel);
  const Ints levels = quantized(scaled, quantizer);
  if (quantizer.element <= Element::int8)
    return store_low_bits(levels, static_cast<uint8_t*>(sink.data) + at + channel, used);
  store_low_bits(levels, static_cast<uint16_t*>(sink.data) + at + channel, used);
}

// It is out of line, or the compiler would spill a large tile's sums on the way to bytes too.
HWY_NOINLINE inline void finish_wide(const Ints* sums, int64_t pixels, int64_t vectors, IntegerSink sink,
                                     int64_t offset, int64_t channel, int64_t channels) {
  for (int64_t p = 0; p < pixels; ++p) {
    for_each_vector(channels, [&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA {
      store_scaled(sums[p * vectors + at / lanes], sink, offset + p * sink.pixel_stride, channel + at, used);
    });
  }
}

// Stores the first `channels` bytes of each of `Count` pieces of `Size`, which lie from the start of `x` on.
template <int Count, int Size, bool IsWhole, class D>
HWY_INLINE void store_pixels(D d, hn::Vec<D> x, uint8_t*& target, int64_t stride, int64_t channels) {
  constexpr int size = hn::MaxLanes(D());
  if constexpr (size >= 2 * Size) {
    constexpr int lower = least(Count, size / 2 / Size);
    const hn::Half<D> half;
    store_pixels<lower, Size, IsWhole>(half, hn::LowerHalf(half, x), target, stride, channels);
    if constexpr (Count > lower)
      store_pixels<Count - lower, Size, IsWhole>(half, hn::UpperHalf(half, x), target, stride, channels);
  } else {
    if constexpr (IsWhole && size == Size) {
      hn::StoreU(x, d, target);
    } else if constexpr (lanes == 16) {
      hn::BlendedStore(x, hn::FirstN(d, channels), d, target);
    } else {
      Part::store_pieces(d, x, target, channels);
    }
    step_on(target, stride);
  }
}

// One vector of bytes takes as many whole pixels as fit it. If it `may_branch`, it looks for quicker ways.
template <int Pixels, int Vectors, class Lanes>
HWY_INLINE void finish_bytes(const Ints (&sums)[Pixels][Vectors], const IntegerSink& sink, const float* scales,
                             uint8_t* target, const Lanes& last, bool may_branch = true) {
  constexpr int together = 4 / Vectors;
  constexpr bool is_whole = hwy::IsSame<Lanes, Whole>();
  const int64_t stride = sink.pixel_stride;
  const int64_t channels = (Vectors - 1) * lanes + last.count();
  const BytePacking packing = sink.packing;  // a copy, which the stores cannot alias
  Vec scale[Vectors];
  TERCEL_UNROLL
  for (int v = 0; v < Vectors; ++v)
    scale[v] = v + 1 < Vectors ? Whole::load(scales + v * lanes) : last.load(scales + v * lanes);
  Vec scaled[4];
  const auto scale_four = [&](int pixel) TERCEL_INLINE_LAMBDA {
    TERCEL_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int64_t at = least(pixel * Vectors + i, least(pixel + together, Pixels) * Vectors - 1);
      scaled[i] = hn::ConvertTo(floats, sums[at / Vectors][at % Vectors]) * scale[at % Vectors];
    }
  };
#if HWY_ARCH_ARM_A64
  // Most layers use all of an int8's range, and saturation is then all the clamping that they need.
  if (may_branch && Vectors == 4 && is_whole && packing.range_bytes == 0xFFFFFFFF && packing.low_bytes == 0x80808080) {
    const int32_t zero_point = sink.quantizer.zero;
    TERCEL_UNROLL
    for (int pixel = 0; pixel < Pixels; ++pixel, step_on(target, stride)) {
      scale_four(pixel);
      arm::store_signed_bytes(scaled, zero_point, target);
    }
    return;
  }
#endif
  const bool is_dense = may_branch && together > 1 && stride == Vectors * lanes && channels == stride;
  TERCEL_UNROLL
  for (int pixel = 0; pixel + together <= Pixels; pixel += together) {
    scale_four(pixel);
    const Bytes packed = pack_bytes(scaled, packing);
    is_dense ? store_pixels<1, 4 * lanes, true>(bytes, packed, target, 4 * lanes, channels)
             : store_pixels<together, Vectors * lanes, is_whole>(bytes, packed, target, stride, channels);
  }
  if constexpr (Pixels % together != 0) {
    scale_four(Pixels / together * together);
    store_pixels<Pixels % together, Vectors * lanes, is_whole>(bytes, pack_bytes(scaled, packing), target, stride,
                                                               channels);
  }
}

// Takes the sums to the sink, from the pixel that is `offset` elements into it on. `last` has the last vector's lanes.
template <int Pixels, int Vectors, class Lanes>
HWY_INLINE void finish(const Ints (&sums)[Pixels][Vectors], const IntegerSink& sink, int64_t offset, int64_t channel,
                       const Lanes& last) {
  const Quantizer& quantizer = sink.quantizer;
  const int64_t stride = sink.pixel_stride;
  if (HWY_LIKELY(sink.packing.applies)) {
    finish_bytes(sums, sink, sink.scales + channel, static_cast<uint8_t*>(sink.data) + offset + channel, last);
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
  } else if constexpr (Pixels * Vectors <= 4) {
    TERCEL_UNROLL
    for (int i = 0; i < Pixels * Vectors; ++i) {
      const auto store = [&](const auto& used) TERCEL_INLINE_LAMBDA {
        store_scaled(sums[i / Vectors][i % Vectors], sink, offset + i / Vectors * stride, channel + i % Vectors * lanes,
                     used);
      };
      i % Vectors + 1 < Vectors ? store(Whole()) : store(last);
    }
  } else {
    Ints saved[Pixels * Vectors];
    TERCEL_UNROLL
    for (int i = 0; i < Pixels * Vectors; ++i) saved[i] = sums[i / Vectors][i % Vectors];
    finish_wide(saved, Pixels, Vectors, sink, offset, channel, (Vectors - 1) * lanes + last.count());
  }
}

}  // namespace tercel::cpu::TERCEL_ISA

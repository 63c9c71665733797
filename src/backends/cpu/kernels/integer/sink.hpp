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

// Quantizes four vectors of scaled sums into one of bytes, in which saturating packs do most of the clamping.
class BytePacker {
 public:
  HWY_INLINE explicit BytePacker(const Quantizer& quantizer)
      : shift_(quantizer.element == Element::int8 ? 128 : 0), quantizer_(quantizer) {}

  HWY_INLINE auto pack(const Vec (&x)[4]) const {
    const hn::Repartition<int16_t, decltype(ints)> words;
    const hn::Repartition<uint8_t, decltype(ints)> bytes;
    const auto zero = hn::Set(words, quantizer_.zero + shift_);
    const auto first = hn::SaturatedAdd(hn::ReorderDemote2To(words, rounded(x[0]), rounded(x[1])), zero);
    const auto second = hn::SaturatedAdd(hn::ReorderDemote2To(words, rounded(x[2]), rounded(x[3])), zero);
    const auto lowest = hn::Set(bytes, static_cast<int32_t>(quantizer_.low) + quantizer_.zero + shift_);
    const auto packed = hn::Max(hn::ReorderDemote2To(bytes, first, second), lowest);
#if HWY_ARCH_ARM_A64
    const auto highest = hn::Set(bytes, static_cast<int32_t>(quantizer_.high) + quantizer_.zero + shift_);
    return hn::Min(packed, highest) ^ hn::Set(bytes, shift_);
#else
    // The packs work within blocks of 16 bytes, so each block has one lane of bytes from each of the four.
    constexpr int blocks = lanes / 4;
    const Ints lane = hn::Iota(ints, 0);
    const Ints order = hn::ShiftLeft<2>(lane & hn::Set(ints, blocks - 1)) + hn::ShiftRight<blocks / 2>(lane);
    const Ints shifted = hn::BitCast(ints, packed ^ hn::Set(bytes, shift_));
    return hn::BitCast(bytes, hn::TableLookupLanes(shifted, hn::IndicesFromVec(ints, order)));
#endif
  }

 private:
  // What is too low for an int32 becomes its least value.
  HWY_INLINE Ints rounded(Vec x) const {
#if HWY_ARCH_X86
    return hn::NearestIntInRange(ints, at_most(x, splat(quantizer_.high)));
#else
    return hn::NearestInt(x);  // which saturates at both ends
#endif
  }

  // An int8 is packed as a uint8, this much higher.
  int32_t shift_;
  Quantizer quantizer_;
};

template <int Pixels, int Vectors, class Lanes>
HWY_INLINE void finish_bytes(const Ints (&sums)[Pixels][Vectors], const float* scales, const Quantizer& quantizer,
                             uint8_t* target, int64_t stride, const Lanes& last) {
  constexpr int count = Pixels * Vectors;
  const hn::Rebind<uint8_t, decltype(ints)> narrow;
  const hn::Repartition<uint8_t, decltype(ints)> bytes;
  const BytePacker packer(quantizer);
  Vec scale[Vectors];
  TERCEL_UNROLL
  for (int v = 0; v < Vectors; ++v)
    scale[v] = v + 1 < Vectors ? Whole::load(scales + v * lanes) : last.load(scales + v * lanes);
  const auto scale_four = [&](int first, Vec(&scaled)[4]) TERCEL_INLINE_LAMBDA {
    TERCEL_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int64_t at = least(first + i, count - 1);
      scaled[i] = hn::ConvertTo(floats, sums[at / Vectors][at % Vectors]) * scale[at % Vectors];
    }
  };
#if HWY_ARCH_ARM_A64
  // Most layers use all of an int8's range, and saturation is then all the clamping that they need.
  if (Vectors == 4 && hwy::IsSame<Lanes, Whole>() && quantizer.element == Element::int8 &&
      quantizer.high - quantizer.low == 255) {
    TERCEL_UNROLL
    for (int first = 0; first < count; first += 4, step_on(target, stride)) {
      Vec scaled[4];
      scale_four(first, scaled);
      arm::store_signed_bytes(scaled, quantizer.zero, target);
    }
    return;
  }
#endif
  TERCEL_UNROLL
  for (int first = 0; first < count; first += 4) {
    Vec scaled[4];
    scale_four(first, scaled);
    if constexpr (Vectors == 4 && hwy::IsSame<Lanes, Whole>()) {
      hn::StoreU(packer.pack(scaled), bytes, target);
      step_on(target, stride);
      continue;
    }
    alignas(64) uint8_t packed[4 * lanes];
    hn::StoreU(packer.pack(scaled), bytes, packed);
    asm("" : "+m"(packed));  // loads take the quarters apart without any shuffle
    TERCEL_UNROLL
    for (int i = first; i < first + 4; ++i) {
      if (i >= count) break;
      const auto quarter = hn::LoadU(narrow, packed + (i - first) * lanes);
      if (i % Vectors + 1 < Vectors) {
        Whole::store(narrow, quarter, target + i % Vectors * lanes);
      } else {
        last.store(narrow, quarter, target + i % Vectors * lanes);
        step_on(target, stride);
      }
    }
  }
}

// Takes the sums to the sink, from the pixel that is `offset` elements into it on. `last` has the last vector's lanes.
template <int Pixels, int Vectors, class Lanes>
HWY_INLINE void finish(const Ints (&sums)[Pixels][Vectors], const IntegerSink& sink, int64_t offset, int64_t channel,
                       const Lanes& last) {
  const Quantizer quantizer = sink.quantizer;  // a copy, which the stores cannot alias
  const int64_t stride = sink.pixel_stride;
  if (HWY_LIKELY(quantizer.element <= Element::int8)) {
    finish_bytes(sums, sink.scales + channel, quantizer, static_cast<uint8_t*>(sink.data) + offset + channel, stride,
                 last);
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

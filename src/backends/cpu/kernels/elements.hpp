// Integers of 8 and 16 bits, one to each 32-bit lane.
#pragma once

#include "backends/cpu/kernels/simd.hpp"

namespace tercel::cpu::TERCEL_ISA {

inline constexpr hn::RebindToSigned<decltype(floats)> ints;
using Ints = hn::Vec<decltype(ints)>;

inline constexpr hn::Repartition<uint8_t, decltype(floats)> bytes;
using Bytes = hn::Vec<decltype(bytes)>;

template <class T>
struct Type {
  using Element = T;
};

// Calls `work(Type<T>())` for a float32 or an integer of 8 or 16 bits.
template <class Work>
HWY_INLINE void with_element(Element element, const Work& work) {
  switch (element) {
    case Element::uint8: return work(Type<uint8_t>());
    case Element::int8: return work(Type<int8_t>());
    case Element::uint16: return work(Type<uint16_t>());
    case Element::int16: return work(Type<int16_t>());
    default: return work(Type<float>());
  }
}

template <class T, class Lanes>
HWY_INLINE Vec load_as_floats(const T* from, const Lanes& used) {
  if constexpr (hwy::IsFloat<T>()) {
    return used.load(from);
  } else {
    return hn::ConvertTo(floats, hn::PromoteTo(ints, used.load(hn::Rebind<T, decltype(floats)>(), from)));
  }
}

// Stores the lowest bits of each lane as a `T`, which is unsigned.
template <class T, class Lanes>
HWY_INLINE void store_low_bits(Ints x, T* to, const Lanes& used) {
  const hn::Rebind<T, decltype(floats)> narrow;
  const auto bits = hn::BitCast(hn::RebindToUnsigned<decltype(ints)>(), x);
  used.store(narrow, hn::TruncateTo(narrow, bits), to);
}

// The quantized value, in the low 16 bits of each lane. `x` is no NaN.
HWY_INLINE Ints quantized(Vec x, const Quantizer& quantizer) {
  // Adding this rounds half to even, and leaves the integer in the lowest bits.
  const Vec rounded = clamp(x, splat(quantizer.low), splat(quantizer.high)) + splat(0x1.8p23F);
  return hn::BitCast(ints, rounded) + hn::Set(ints, quantizer.zero);
}

// `x` fits an int32.
HWY_INLINE Ints nearest(Vec x) {
#if HWY_ARCH_X86
  return hn::NearestIntInRange(ints, x);
#else
  return hn::NearestInt(x);
#endif
}

// Quantizes four vectors of floats into one of bytes, with saturating packs for most of the clamping.
HWY_INLINE Bytes pack_bytes(const Vec (&x)[4], const BytePacking& packing) {
  const hn::Repartition<int16_t, decltype(ints)> words;
  const auto repeated = [](auto d, uint32_t bits)
                            TERCEL_INLINE_LAMBDA { return hn::BitCast(d, hn::Set(ints, static_cast<int32_t>(bits))); };
  const auto above_low = [&](Vec a, Vec b) TERCEL_INLINE_LAMBDA {
    const auto both = hn::ReorderDemote2To(words, nearest(a), nearest(b));
    return hn::SaturatedSub(both, repeated(words, packing.low_words));
  };
  const Bytes packed = hn::ReorderDemote2To(bytes, above_low(x[0], x[1]), above_low(x[2], x[3]));
  const Bytes result = hn::Min(packed, repeated(bytes, packing.range_bytes)) + repeated(bytes, packing.low_bytes);
  if constexpr (lanes == 4) return result;
  // The packs work within blocks of 16 bytes, so each block has one lane of bytes from each of the four.
  constexpr int blocks = lanes / 4;
  const Ints lane = hn::Iota(ints, 0);
  const Ints order = hn::ShiftLeft<2>(lane & hn::Set(ints, blocks - 1)) + hn::ShiftRight<blocks / 2>(lane);
  return hn::BitCast(bytes, hn::TableLookupLanes(hn::BitCast(ints, result), hn::IndicesFromVec(ints, order)));
}

}  // namespace tercel::cpu::TERCEL_ISA

// What Highway lacks on AArch64. Each product adds to `sum` the weights times lane `Lane` of `x`.
#pragma once

#include "backends/cpu/kernels/elements.hpp"

#if HWY_ARCH_ARM_A64
namespace tercel::cpu::TERCEL_ISA::arm {

using Halves = hn::Vec128<uint16_t>;

// 2, 4, 8 or 16 of them, with a single instruction.
template <class V, int Bytes>
HWY_INLINE V load_first_bytes(const void* from) {
  using Bits [[gnu::may_alias, gnu::aligned(1)]] = hwy::UnsignedFromSize<least(Bytes, 8)>;
  const Bits* bits = static_cast<const Bits*>(from);
  V x;
  if constexpr (Bytes == 2) asm("ldr %h0, %1" : "=w"(x.raw) : "m"(*bits));
  if constexpr (Bytes == 4) asm("ldr %s0, %1" : "=w"(x.raw) : "m"(*bits));
  if constexpr (Bytes == 8) asm("ldr %d0, %1" : "=w"(x.raw) : "m"(*bits));
  if constexpr (Bytes == 16)
    x = hn::BitCast(hn::DFromV<V>(), hn::LoadU(hn::Full128<uint8_t>(), static_cast<const uint8_t*>(from)));
  return x;
}

template <int Lane>
HWY_INLINE Vec add_floats(Vec x, Vec weights, Vec sum) {
  asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum.raw) : "w"(weights.raw), "w"(x.raw), "i"(Lane));
  return sum;
}

template <int Lane>
HWY_INLINE Halves add_halves(Halves x, Halves weights, Halves sum) {
  asm volatile("fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(sum.raw) : "w"(weights.raw), "x"(x.raw), "i"(Lane));
  return sum;
}

template <int Lane>
HWY_INLINE Ints add_bytes(Ints x, Ints weights, Ints sum) {
  asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sum.raw) : "w"(weights.raw), "w"(x.raw), "i"(Lane));
  return sum;
}

// Lane by lane.
HWY_INLINE Ints add_bytes(Ints x, Ints weights, Ints sum) {
  asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum.raw) : "w"(weights.raw), "w"(x.raw));
  return sum;
}

// The first word of each lane, and then the second of each, as `add_words` takes its weights.
HWY_INLINE Ints words_apart(Ints pairs) {
  const uint8x16_t order{0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
  return Ints(vreinterpretq_s32_u8(vqtbl1q_u8(vreinterpretq_u8_s32(pairs.raw), order)));
}

template <int Lane>
HWY_INLINE Ints add_words(Ints x, Ints weights, Ints sum) {
  asm volatile("smlal %0.4s, %1.4h, %2.h[%3]\n\tsmlal2 %0.4s, %1.8h, %2.h[%4]"
               : "+&w"(sum.raw)
               : "w"(weights.raw), "x"(x.raw), "i"(2 * Lane), "i"(2 * Lane + 1));
  return sum;
}

// Each half of `x` by each half of `weights`: bytes into integers, or bfloat16 into floats.
HWY_INLINE Ints add_square(Ints x, Ints weights, Ints sum) {
  asm volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(sum.raw) : "w"(x.raw), "w"(weights.raw));
  return sum;
}
HWY_INLINE Vec add_square(Vec x, Vec weights, Vec sum) {
  asm volatile("bfmmla %0.4s, %1.8h, %2.8h" : "+w"(sum.raw) : "w"(x.raw), "w"(weights.raw));
  return sum;
}

HWY_INLINE hn::Vec64<uint16_t> to_brain_floats(Vec x) {
  hn::Vec64<uint16_t> narrow;
  asm("bfcvtn %0.4h, %1.4s" : "=w"(narrow.raw) : "w"(x.raw));
  return narrow;
}

// Rounds half to even and adds `zero`, saturating at each step.
HWY_INLINE void store_signed_bytes(const Vec (&x)[4], int32_t zero, uint8_t* to) {
  const auto words = [&](Vec low, Vec high) TERCEL_INLINE_LAMBDA {
    return vqaddq_s16(vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(low.raw)), vcvtnq_s32_f32(high.raw)),
                      vdupq_n_s16(zero));
  };
  vst1q_u8(to, vreinterpretq_u8_s8(vqmovn_high_s16(vqmovn_s16(words(x[0], x[1])), words(x[2], x[3]))));
}

// From a table of 256 bytes.
HWY_INLINE hn::Vec128<uint8_t> entries(const uint8_t* table, hn::Vec128<uint8_t> x) {
  uint8x16_t found = vqtbl4q_u8(vld1q_u8_x4(table), x.raw);
  TERCEL_UNROLL
  for (int first = 64; first < 256; first += 64)
    found = vqtbx4q_u8(found, vld1q_u8_x4(table + first), vsubq_u8(x.raw, vdupq_n_u8(first)));
  return hn::Vec128<uint8_t>(found);
}

}  // namespace tercel::cpu::TERCEL_ISA::arm
#endif

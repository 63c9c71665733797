// Each 32-bit lane holds a group of terms, which one instruction multiplies by their weights and adds to the lane's
// sum: four bytes where TERCEL_BYTES says that the CPU can do that exactly, and otherwise two 16-bit words.
#pragma once

#include "backends/cpu/kernels/arm.hpp"
#include "backends/cpu/kernels/elements.hpp"

namespace tercel::cpu::TERCEL_ISA {

#if defined(TERCEL_BYTES) && HWY_ARCH_ARM_A64
using Term = int8_t;

HWY_INLINE Ints multiply_add(Ints terms, Ints weights, Ints sum) { return arm::add_bytes(terms, weights, sum); }
#elif defined(TERCEL_BYTES)
using Term = uint8_t;

HWY_INLINE Ints multiply_add(Ints terms, Ints weights, Ints sum) {
#if HWY_TARGET == HWY_AVX2
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(terms.raw), "xm"(weights.raw));
#else
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(terms.raw), "vm"(weights.raw));
#endif
  return sum;
}
#else
using Term = int16_t;

HWY_INLINE Ints multiply_add(Ints terms, Ints weights, Ints sum) {
#ifdef __AVX512VNNI__
  asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(terms.raw), "vm"(weights.raw));
  return sum;
#else
  const hn::Repartition<int16_t, decltype(ints)> words;
  const Ints products = hn::WidenMulPairwiseAdd(ints, hn::BitCast(words, terms), hn::BitCast(words, weights));
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  asm("vpaddd %1, %0, %0" : "+v"(sum.raw) : "v"(products.raw));  // in place: GCC would add into `products`, and move
  return sum;
#else
  return sum + products;
#endif
#endif
}
#endif

inline constexpr int group = sizeof(int32_t) / sizeof(Term);
inline constexpr hn::ScalableTag<Term> terms;
using Terms = hn::Vec<decltype(terms)>;
inline constexpr int64_t term_lanes = hn::MaxLanes(terms);

template <class T>
HWY_INLINE Term to_term(T x) {
  return static_cast<Term>(group == 4 && hwy::IsSigned<T>() != hwy::IsSigned<Term>() ? x + 128 : x);
}

template <class V>
HWY_INLINE Terms as_terms(V x) {
  using T = hn::TFromV<V>;
  if constexpr (sizeof(T) < sizeof(Term)) {
    return hn::PromoteTo(terms, x);
  } else {
    return hn::BitCast(terms, x) ^ hn::Set(terms, to_term(T{0}));
  }
}

// The first `count` lanes, or all.
template <class T>
HWY_INLINE Terms load_terms(const T* from, int64_t count = term_lanes) {
  const hn::Rebind<T, decltype(terms)> source;
  return as_terms(count == term_lanes ? hn::LoadU(source, from) : hn::LoadN(source, from, count));
}

// Calls `work(Type<T>())` for an image's elements.
template <class Work>
HWY_INLINE void with_image_element(Element element, const Work& work) {
  if constexpr (group == 2) {
    if (element == Element::int16) return work(Type<int16_t>());
  }
  element == Element::uint8 ? work(Type<uint8_t>()) : work(Type<int8_t>());
}

// The members of IntegerKernels, which states their contracts.
void integer_dot(const DotArgs& args, const IntegerSink& sink);
void stage(Element element, const Matrix& from, void* to, int64_t pixels, int64_t channels);
void integer_winograd_input(Element element, const WinogradTiles& tiles, const Source& input, int64_t top, int64_t left,
                            const void* zeros);
void integer_winograd_output(const WinogradTiles& tiles, int64_t rows, int64_t columns, int64_t row_stride,
                             const IntegerSink& sink);
void integer_depthwise(const IntegerWindow& window, const IntegerSink& sink);

}  // namespace tercel::cpu::TERCEL_ISA

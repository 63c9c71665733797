// Vectors of floats for the instruction set that TERCEL_ISA names. Everything in this folder lies in that set's own
// namespace and uses no inline code from outside it but Highway's, or the linker could mix instruction sets.
#pragma once

#include <hwy/highway.h>

#include <cstdint>

#include "backends/cpu/kernels/kernels.hpp"

// Loops over registers must be unrolled whatever the compiler thinks of their size.
#define TERCEL_UNROLL _Pragma("GCC unroll 64")
#define TERCEL_INLINE_LAMBDA __attribute__((always_inline))

namespace tercel::cpu::TERCEL_ISA {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> floats;
using Vec = hn::Vec<decltype(floats)>;
inline constexpr int64_t lanes = hn::MaxLanes(floats);
inline constexpr int registers = HWY_ARCH_ARM_A64 || lanes == 16 ? 32 : 16;
inline constexpr int panel_vectors = registers == 32 ? 4 : 2;
inline constexpr bool has_pairs = lanes >= 8;
inline constexpr bool has_halves = HWY_ARCH_ARM_A64 || lanes >= 8;
inline constexpr Reading plain_reading = HWY_ARCH_ARM_A64 ? Reading::lanes : Reading::broadcast;

HWY_INLINE constexpr int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
HWY_INLINE constexpr int64_t most(int64_t a, int64_t b) { return a < b ? b : a; }

HWY_INLINE constexpr int64_t vectors_in(int64_t count) { return (count + lanes - 1) / lanes; }

HWY_INLINE Vec splat(float x) { return hn::Set(floats, x); }
HWY_INLINE Vec zero() { return hn::Zero(floats); }

// A NaN in `x` comes through these two, as it must through an activation.
#if HWY_ARCH_ARM_A64
HWY_INLINE Vec at_least(Vec x, Vec bound) { return Vec(vmaxq_f32(x.raw, bound.raw)); }
HWY_INLINE Vec at_most(Vec x, Vec bound) { return Vec(vminq_f32(x.raw, bound.raw)); }
#else
HWY_INLINE Vec at_least(Vec x, Vec bound) { return hn::Max(bound, x); }
HWY_INLINE Vec at_most(Vec x, Vec bound) { return hn::Min(bound, x); }
#endif
HWY_INLINE Vec clamp(Vec x, Vec low, Vec high) { return at_most(at_least(x, low), high); }
// NaN if either is.
HWY_INLINE Vec maximum(Vec a, Vec b) { return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b)); }
HWY_INLINE Vec minimum(Vec a, Vec b) { return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b)); }
HWY_INLINE Vec prelu(Vec x, Vec slope) { return hn::MaskedMulOr(x, hn::Lt(x, zero()), x, slope); }
HWY_INLINE Vec gate(Vec x, Vec scale, Vec shift, Vec low, Vec high) {
  return x * clamp(hn::MulAdd(x, scale, shift), low, high);
}

// The lanes that a load or a store touches. Code that takes either kind is written once for whole and ragged vectors.
struct Whole {
  HWY_INLINE static int64_t count() { return lanes; }
  HWY_INLINE static Vec load(const float* from) { return hn::LoadU(floats, from); }
  HWY_INLINE static void store(Vec x, float* to) { hn::StoreU(x, floats, to); }
  HWY_INLINE static hn::Mask<decltype(floats)> within(hn::Mask<decltype(floats)> mask) { return mask; }
  HWY_INLINE static Vec within(Vec x, Vec /*outside*/) { return x; }
  // For other elements, as many as a vector has floats.
  template <class D>
  HWY_INLINE static hn::Vec<D> load(D d, const hn::TFromD<D>* from) {
    return hn::LoadU(d, from);
  }
  template <class D>
  HWY_INLINE static void store(D d, hn::Vec<D> x, hn::TFromD<D>* to) {
    hn::StoreU(x, d, to);
  }
};

// The first 1 to `lanes` lanes; the others load as zero.
class Part {
 public:
  HWY_INLINE explicit Part(int64_t count) : count_(count), mask_(hn::FirstN(floats, count)) {}

  HWY_INLINE int64_t count() const { return count_; }
  HWY_INLINE Vec load(const float* from) const { return load(floats, from); }
  HWY_INLINE void store(Vec x, float* to) const { store(floats, x, to); }
  HWY_INLINE hn::Mask<decltype(floats)> within(hn::Mask<decltype(floats)> mask) const { return hn::And(mask, mask_); }
  HWY_INLINE Vec within(Vec x, Vec outside) const { return hn::IfThenElse(mask_, x, outside); }

  template <class D>
  HWY_INLINE hn::Vec<D> load(D d, const hn::TFromD<D>* from) const {
    if constexpr (lanes == 16 || (lanes == 8 && sizeof *from == sizeof(float))) {
      return hn::MaskedLoad(mask(d), d, from);
    } else {
      return hn::LoadN(d, from, count_);
    }
  }
  template <class D>
  HWY_INLINE void store(D d, hn::Vec<D> x, hn::TFromD<D>* to) const {
    if constexpr (lanes == 16) {
      hn::BlendedStore(x, mask(d), d, to);
    } else {
      store_pieces(d, x, to, count_);  // AVX2's masked store is microcoded on AMD
    }
  }

  // The first `count` elements, with plain stores.
  template <class D>
  HWY_INLINE static void store_pieces(D d, hn::Vec<D> x, hn::TFromD<D>* to, int64_t count) {
    constexpr int64_t size = hn::MaxLanes(D());
    if (size == 1 || count == size) return hn::StoreU(x, d, to);
    if constexpr (size > 1) {
      const hn::Half<D> half;
      if (count <= size / 2) return store_pieces(half, hn::LowerHalf(half, x), to, count);
      hn::StoreU(hn::LowerHalf(half, x), half, to);
      store_pieces(half, hn::UpperHalf(half, x), to + size / 2, count - size / 2);
    }
  }

 private:
  template <class D>
  HWY_INLINE hn::Mask<D> mask(D d) const {
    if constexpr (sizeof(hn::TFromD<D>) == sizeof(float)) {
      return hn::RebindMask(d, mask_);
    } else {
      return hn::DemoteMaskTo(d, floats, mask_);
    }
  }

  int64_t count_;
  hn::Mask<decltype(floats)> mask_;
};

// Calls `work(first element, Whole or Part)` for each vector of `count` elements.
template <class Work>
HWY_INLINE void for_each_vector(int64_t count, const Work& work) {
  int64_t first = 0;
  for (; first + lanes <= count; first += lanes) work(first, Whole());
  if (first < count) work(first, Part(count - first));
}

// Calls `work(source, target, count)` for each row, or once if the rows follow each other in both.
template <class From, class To, class Work>
HWY_INLINE void for_each_row(Matrix from, Matrix to, int64_t rows, int64_t columns, const Work& work) {
  if (from.row_stride == columns && to.row_stride == columns) {
    columns *= rows;
    rows = 1;
  }
  for (int64_t row = 0; row < rows; ++row) {
    work(reinterpret_cast<const From*>(from.data) + row * from.row_stride,
         reinterpret_cast<To*>(to.data) + row * to.row_stride, columns);
  }
}

// Keeps GCC from loading `x` again for each instruction that uses it.
template <class V>
HWY_INLINE V in_register(V x) {
#if HWY_ARCH_X86
  asm("" : "+v"(x.raw));
#endif
  return x;
}

// Keeps the compiler from turning a walking pointer into one address for each use, which would not fit the registers.
template <class T>
HWY_INLINE void step_on(T*& pointer, int64_t elements) {
  pointer += elements;
  asm("" : "+r"(pointer));
}

}  // namespace tercel::cpu::TERCEL_ISA

// Transcendental functions on vectors. The polynomials are minimax fits. NaN stays NaN.
#pragma once

#include "backends/cpu/kernels/simd.hpp"

namespace tercel::cpu::TERCEL_ISA {

inline constexpr float log2_e = 1.44269504F;
// Adding this rounds a small float to an integer, and leaves that, with the exponent's bias, in the lowest bits.
inline constexpr float round_to_exponent = 0x1.8p23F + 127;

// The coefficients begin with the constant one.
template <class... Higher>
HWY_INLINE Vec polynomial(Vec x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(constant);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, splat(constant));
  }
}

// For |x| <= 1/2.
HWY_INLINE Vec small_exp2(Vec x) {
  return polynomial(x, 1.0F, 6.931469776e-1F, 2.402224202e-1F, 5.550733753e-2F, 9.671516668e-3F, 1.326473873e-3F);
}

// Two to the n, from n + round_to_exponent: 0 for -127, and infinity for 128.
HWY_INLINE Vec power_of_two(Vec biased) {
  return hn::BitCast(floats, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<decltype(floats)>(), biased)));
}

// Two to the x * factor, plus `addend`. The power must be in -127 .. 128.
HWY_INLINE Vec exp2_plus(Vec x, float factor, float addend) {
  const Vec biased = hn::MulAdd(x, splat(factor), splat(round_to_exponent));
  const Vec fraction = hn::MulSub(x, splat(factor), biased - splat(round_to_exponent));
  return hn::MulAdd(small_exp2(fraction), power_of_two(biased), splat(addend));
}

HWY_INLINE Vec exp(Vec x) {
  const Vec bias = splat(round_to_exponent);
  x = clamp(x, splat(-105), splat(89));
  const Vec n = hn::MulAdd(x, splat(log2_e), bias) - bias;
  // ln 2 in two parts, the first so short that its product is exact.
  const Vec rest = hn::MulAdd(n, splat(2.12194440e-4F), hn::MulAdd(n, splat(-0.693359375F), x));
  // Two factors, since one could reach neither the denormals nor the largest floats.
  const Vec half = hn::MulAdd(n, splat(0.5F), bias);
  return small_exp2(rest * splat(log2_e)) * power_of_two(half) * power_of_two(n - (half - bias) + bias);
}

// For x that is not positive.
HWY_INLINE Vec small_exp(Vec x) { return exp2_plus(at_least(x, splat(-88)), log2_e, 0); }

// 1 + exp(-x)
HWY_INLINE Vec sigmoid_denominator(Vec x) { return exp2_plus(clamp(x, splat(-88.7F), splat(30)), -log2_e, 1); }
HWY_INLINE Vec sigmoid(Vec x) { return splat(1) / sigmoid_denominator(x); }
HWY_INLINE Vec silu(Vec x) { return x / sigmoid_denominator(x); }

HWY_INLINE Vec tanh(Vec x) {
  const Vec size = at_most(hn::Abs(x), splat(10));
  const Vec square = size * size;
  const Vec series =
      polynomial(square, -3.333328392e-1F, 1.333149117e-1F, -5.374348802e-2F, 2.065055247e-2F, -5.717004079e-3F);
  const Vec near = hn::MulAdd(series, square * size, size);
  const Vec far = splat(1) - splat(2) / exp2_plus(size, 2 * log2_e, 1);
  return hn::CopySignToAbs(hn::IfThenElse(hn::Lt(size, splat(0.625F)), near, far), x);
}

// x * P(x * scale), from the distribution's tail: that keeps small results accurate.
HWY_INLINE Vec gelu(Vec x, Vec scale) {
  const Vec size = hn::Abs(x);
  const Vec far = splat(6);
  const Vec distance = at_most(size * scale, far);
  const Vec log2_tail = polynomial(distance, -1.0F, -1.151127683F, -4.590018130e-1F, -5.310524741e-2F, 7.885703920e-3F,
                                   -7.110237144e-4F, 2.657505460e-5F);
  return hn::NegMulAdd(hn::IfThenElseZero(hn::Lt(distance, far), size), exp2_plus(log2_tail, 1, 0),
                       at_least(x, zero()));
}

HWY_INLINE Vec erf(Vec x) {
  const Vec size = at_most(hn::Abs(x), splat(4));
  const Vec near = size * polynomial(size * size, 1.128379166F, -3.761262713e-1F, 1.128360016e-1F, -2.685444392e-2F,
                                     5.189533978e-3F, -8.020828420e-4F, 7.889073808e-5F);
  const Vec log2_complement = polynomial(size, -8.229586319e-4F, -1.624665334F, -9.230110793e-1F, -1.466352069e-1F,
                                         3.046003459e-2F, -3.982633963e-3F, 2.404620696e-4F);
  const Vec far = hn::Neg(exp2_plus(log2_complement, 1, -1));
  return hn::CopySignToAbs(hn::IfThenElse(hn::Lt(size, splat(1)), near, far), x);
}

}  // namespace tercel::cpu::TERCEL_ISA

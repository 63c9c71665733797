// Scaling by powers of two, which rounds nothing.
#pragma once

#include "backends/cpu/kernels/elements.hpp"

namespace tercel::cpu::TERCEL_ISA {

// The greatest power of two that is not above `magnitude`, but at most 2^126; or zero.
HWY_INLINE Vec power_below(Vec magnitude) {
  const Ints exponent = hn::BitCast(ints, magnitude) & hn::Set(ints, 0x7F800000);
  return hn::BitCast(floats, hn::Min(exponent, hn::Set(ints, 0x7E800000)));
}

// Of such a power. That of zero is finite.
HWY_INLINE Vec reciprocal(Vec power) {
  return hn::BitCast(floats, hn::Set(ints, 0x7F000000) - hn::BitCast(ints, power));
}

// The members of FactoredKernels, which states their contracts.
void balance(const FactoredPanel* panels, int64_t count, const int32_t* offsets, int64_t depth, float* balances);
void stage_factors(const DotArgs& args, float* staged, int64_t stride);

}  // namespace tercel::cpu::TERCEL_ISA

// The dot kernel's `Math` for bfloat16.
#pragma once

#include "backends/cpu/kernels/arm.hpp"
#include "backends/cpu/kernels/float_tile.hpp"

namespace tercel::cpu::TERCEL_ISA {

template <int Vectors>
struct BrainMath : FloatTile<Vectors> {
  using FloatTile<Vectors>::FloatTile;
  using Input = uint16_t;
  using Weight = float;  // a pair
  static constexpr Reading reading = HWY_ARCH_ARM_A64 ? Reading::squares : Reading::broadcast;

  HWY_INLINE static Vec load(const Weight* weights) { return Whole::load(weights); }
  HWY_INLINE static Vec multiply_add(Vec x, Vec weights, Vec sum) {
#if HWY_ARCH_ARM_A64
    return arm::add_square(x, weights, sum);
#else
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(weights.raw));
    return sum;
#endif
  }
};

}  // namespace tercel::cpu::TERCEL_ISA

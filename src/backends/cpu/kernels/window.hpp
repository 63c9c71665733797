#pragma once

#include "backends/cpu/kernels/simd.hpp"

namespace tercel::cpu::TERCEL_ISA {

// The taps of one output that fall within some bounds.
struct TapRange {
  int64_t begin;
  int64_t end;
  int64_t position;  // of tap `begin`
};

HWY_INLINE TapRange taps_within(const Taps& taps, int64_t output, int64_t low, int64_t high) {
  TapRange range{0, taps.count, taps.first + output * taps.stride};
  while (range.end > 0 && range.position + (range.end - 1) * taps.dilation >= high) --range.end;
  for (; range.begin < range.end && range.position < low; ++range.begin) range.position += taps.dilation;
  return range;
}

}  // namespace tercel::cpu::TERCEL_ISA

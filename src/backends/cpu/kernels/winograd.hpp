#pragma once

#include "backends/cpu/kernels/simd.hpp"

namespace tercel::cpu::TERCEL_ISA {

// The corner of a tile, among the outputs.
struct Corner {
  int64_t y;
  int64_t x;
};

template <int Size>
HWY_INLINE Corner corner_of(const WinogradTiles& tiles, int64_t tile) {
  const auto number = static_cast<uint32_t>(tiles.first + tile);  // for the faster division
  const auto per_row = static_cast<uint32_t>(tiles.per_row);
  return {int64_t{number / per_row} * Size, int64_t{number % per_row} * Size};
}

// The pixels from row `y` and column `x` on, with `zeros` for those outside the image.
template <class T, int Span>
HWY_INLINE void locate_pixels(const Source& input, int64_t y, int64_t x, const T* zeros,
                              const T* (&pixels)[Span][Span]) {
  for (int i = 0; i < Span; ++i) {
    const int64_t width = y + i >= 0 && y + i < input.height ? input.width : 0;
    const T* pixel = reinterpret_cast<const T*>(input.data) + (y + i) * input.row_stride + x * input.pixel_stride;
    TERCEL_UNROLL
    for (int j = 0; j < Span; ++j, pixel += input.pixel_stride) {
      pixels[i][j] = static_cast<uint64_t>(x + j) < static_cast<uint64_t>(width) ? pixel : zeros;
    }
  }
}

}  // namespace tercel::cpu::TERCEL_ISA

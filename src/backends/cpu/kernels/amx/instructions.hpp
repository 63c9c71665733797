// The tile instructions. GCC's own intrinsics do not tell the compiler what memory they touch.
#pragma once

#include <cstdint>

namespace tercel::cpu::amx {

struct alignas(64) TileShapes {
  uint8_t palette = 1;
  uint8_t reserved[15]{};
  uint16_t row_bytes[16]{};
  uint8_t rows[16]{};
};

[[gnu::always_inline]] inline void configure_tiles(const TileShapes& shapes) {
  asm volatile("ldtilecfg %0" : : "m"(shapes));
}

[[gnu::always_inline]] inline void release_tiles() { asm volatile("tilerelease"); }

template <int Tile>
[[gnu::always_inline]] inline void zero_tile() {
  asm volatile("tilezero %%tmm%c0" : : "i"(Tile));
}

template <int Tile>
[[gnu::always_inline]] inline void load_tile(const void* from, int64_t stride_bytes) {
  asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(stride_bytes), "i"(Tile) : "memory");
}

template <int Tile>
[[gnu::always_inline]] inline void store_tile(void* to, int64_t stride_bytes) {
  asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(to), "r"(stride_bytes), "i"(Tile) : "memory");
}

// Of unsigned bytes by signed ones, or else of bfloat16.
template <bool Bytes, int Sums, int Terms, int Weights>
[[gnu::always_inline]] inline void multiply_tiles() {
  if constexpr (Bytes) {
    asm volatile("tdpbusd %%tmm%c0, %%tmm%c1, %%tmm%c2" : : "i"(Weights), "i"(Terms), "i"(Sums));
  } else {
    asm volatile("tdpbf16ps %%tmm%c0, %%tmm%c1, %%tmm%c2" : : "i"(Weights), "i"(Terms), "i"(Sums));
  }
}

}  // namespace tercel::cpu::amx

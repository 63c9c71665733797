// How the work of a Dot is shared out.
#pragma once

#include <compare>
#include <cstdint>

#include "backends/opencl/source.hpp"
#include "base/arithmetic.hpp"

namespace tercel::opencl {

// `count` matrix products of [pixels, taps * depth] by [taps * depth, outputs].
struct Product {
  int64_t count;
  int64_t pixels;
  int64_t outputs;
  int64_t taps;
  int64_t depth;
  // How many outputs, and how much of the depth, one vector holds.
  int64_t width;
  int64_t terms;
  // Of one sum.
  int64_t sum_bytes;

  auto operator<=>(const Product&) const = default;
};

// An item keeps `pixels` by `vectors` sums in registers. A work-group is `down` by `across` such tiles, and each is
// shared by `parts` items. These take turns along taps and depth, a vector of terms each, so `parts` alone decides how
// the sums round.
struct Schedule {
  int64_t pixels;
  int64_t vectors;
  int64_t down;
  int64_t across;
  int64_t parts;
  // How many terms pass through local memory at a time. With 0, each item reads its own from global memory.
  int64_t chunk = 0;
  // Whether the kernel adds up the parts, which one that serves many sizes does even if there is only one.
  bool is_split = false;

  int64_t group() const { return down * across * parts; }
  // The local memory for a chunk, in vectors.
  int64_t staged_vectors() const { return chunk == 0 ? 0 : down * pixels * (chunk / 4 + 1) + chunk * across * vectors; }
  int64_t pixel_tiles(const Product& product) const { return ceil_div(product.pixels, down * pixels); }
  int64_t output_tiles(const Product& product) const {
    return ceil_div(product.outputs, across * vectors * product.width);
  }
};

// Unless the target is specialised, the tile and the size of the group do not depend on the sizes. The `parts` are the
// same either way, so that a result does not depend on the shapes that came before.
Schedule choose_schedule(const Product& product, const Target& target);

}  // namespace tercel::opencl

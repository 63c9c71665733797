// How the work of a Dot is shared out.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "backends/opencl/properties.hpp"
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
  // Of one sum, and of one term of the image.
  int64_t sum_bytes;
  int64_t term_bytes;
  // How many terms the tensor cores could load at once. 0 if they may not take the product.
  int64_t tensor_terms = 0;
  // Of the node that gives the image, if the Dot's kernel could compute that itself. A Map has 1.
  int64_t producer_taps = 0;
  // The result's size, if Winograd's algorithm may take the product.
  int64_t rows = 0;
  int64_t columns = 0;
  // Not of the product, but all else that its schedule on a device depends on.
  int64_t largest_group = 0;

  // What is left to multiply between Winograd's transforms for tiles of this size. With 0, the same product.
  Product transformed(int64_t tile) const;
  auto operator<=>(const Product&) const = default;
};

// An item keeps `pixels` by `vectors` sums in registers. A work-group is `down` by `across` such tiles, and each is
// shared by `parts` items. These take turns along taps and depth, a vector of terms each, so the tiles do not decide
// how the sums round.
struct Schedule {
  int64_t pixels;
  int64_t vectors;
  int64_t down;
  int64_t across;
  int64_t parts;
  // How many terms pass through local memory at a time. With 0, each item reads its own from global memory.
  int64_t chunk = 0;
  // How many steps of the tensor cores are loaded ahead. With 0, they are not used.
  int64_t stages = 0;
  // The size of Winograd's tiles, or 0. All of the above is for the transformed product.
  int64_t winograd = 0;
  // 1 if the kernel computes its own image.
  int64_t fuses = 0;

  int64_t group() const { return down * across * parts; }
  // The local memory for a chunk, in vectors.
  int64_t staged_vectors() const { return chunk == 0 ? 0 : down * pixels * (chunk / 4 + 1) + chunk * across * vectors; }
  int64_t pixel_tiles(const Product& product) const { return ceil_div(product.pixels, down * pixels); }
  int64_t output_tiles(const Product& product) const {
    return ceil_div(product.outputs, across * vectors * product.width);
  }
  int64_t groups(const Product& product) const { return product.count * pixel_tiles(product) * output_tiles(product); }
  // For a profile.
  std::string description(const Product& product) const;
  bool operator==(const Schedule&) const = default;
};

// How many of the terms of a tensor core's sum one step takes.
inline constexpr int64_t tensor_step = 32;

// How many loads each item has under way while it works on a chunk.
double fetches_of(const Product& product, const Schedule& schedule);
// Roughly, for each item.
int64_t tensor_registers(const Product& product, const Schedule& schedule);
// In cycles, with all that the schedule launches.
double cost_of(const Product& product, const Schedule& schedule, const Properties& device);

// All that suit the product.
std::vector<Schedule> candidates(const Product& product, const Properties& device);
Schedule cheapest(const std::vector<Schedule>& schedules, const Product& product, const Properties& device);
// The cheapest of each kind first, and then the others by their cost.
std::vector<Schedule> ranked(const Product& product, const Properties& device);
// One that gives the same sums, but whose tile and size of group do not depend on the product's sizes.
Schedule for_any_size(const Schedule& schedule, const Product& product, const Properties& device);

}  // namespace tercel::opencl

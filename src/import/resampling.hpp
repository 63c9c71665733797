#pragma once

#include <cstdint>
#include <functional>

#include "graph/primitives.hpp"

namespace tercel {

enum class Interpolation : uint8_t { nearest, linear, cubic };

struct Filter {
  Interpolation kind = Interpolation::nearest;
  double cubic_coefficient = 0;
  // Whether taps beyond the edge are dropped, instead of reading the edge.
  bool exclude_outside = false;
  // Above 1, the filter is that much wider, which keeps a shrunken image from aliasing.
  double widening = 1;
};

// Takes an axis from `input` elements to `output`. `position` says where in the input an output's index lies, and for
// `nearest` is rounded down. Each format has its own, since the last bit of it can decide which pixel is taken.
Resampling resampling(int64_t input, int64_t output, const Filter& filter,
                      const std::function<double(float)>& position);

}  // namespace tercel

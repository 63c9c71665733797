#pragma once

#include <array>

#include "graph/ops.hpp"

namespace tercel {

// x * cos + (-b, a) * sin, for the pairs (a, b) along `axis` of x. `swapped` is (b, a).
inline Value rotate_pairs(Value x, Value cos, Value swapped, Value sin, int axis) {
  Dims shape = Dims::filled(x.rank(), 1);
  shape[axis] = 2;
  const Value signs = x.builder().reals(std::array{-1.0, 1.0}, shape, x.type());
  // With the signs in both terms, neither can take a shape without that axis, so all fuses into one Map.
  return (x * signs * cos + swapped * sin) * signs;
}

}  // namespace tercel

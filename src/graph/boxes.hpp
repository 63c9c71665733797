#pragma once

#include <algorithm>

#include "tensor/strided.hpp"

namespace tercel {

// Of two among `boxes`, which are as `Suppress` describes them.
inline float intersection_over_union(const Array& boxes, int64_t a, int64_t b) {
  const auto edge = [&](int64_t side, int64_t box) { return boxes.origin<float>()[side * boxes.shape()[1] + box]; };
  // Most pairs lie apart. A sum tells that with one branch, which is easy to foresee.
  const auto misses = [&](int64_t axis) {
    return int{edge(axis + 2, a) <= edge(axis, b)} + int{edge(axis + 2, b) <= edge(axis, a)};
  };
  if (misses(0) + misses(1) > 0) return 0;
  const auto shared_area = [&](int64_t i, int64_t j) {
    const auto length = [&](int64_t axis) {
      return std::max(std::min(edge(axis + 2, i), edge(axis + 2, j)) - std::max(edge(axis, i), edge(axis, j)), 0.0F);
    };
    return length(0) * length(1);
  };
  const float both = shared_area(a, b);
  return both > 0 ? both / (shared_area(a, a) + shared_area(b, b) - both) : 0;
}

}  // namespace tercel

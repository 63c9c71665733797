#pragma once

#include <algorithm>

#include "tensor/strided.hpp"

namespace tercel {

// Of two among `boxes`, which are as `Suppress` describes them.
inline float intersection_over_union(const Array& boxes, int64_t a, int64_t b) {
  const auto edge = [&](int64_t side, int64_t box) { return boxes.origin<float>()[side * boxes.shape()[1] + box]; };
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

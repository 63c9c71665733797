#pragma once

#include <cstddef>
#include <functional>

#include "graph/graph.hpp"

namespace tercel {

// About how many arithmetic operations the node takes by its definition, and at least how many elements it has.
// `shape_of` gives the shape of its input with that number.
double effort_of(const Node& node, const std::function<const Dims&(size_t input)>& shape_of);

}  // namespace tercel

#pragma once

#include "graph/constant.hpp"
#include "plan/backend.hpp"

namespace tercel {

// Gives each value a place. A view lies in its base, and a piece of a concatenation or an output is written where it
// is wanted. A Copy does it instead wherever `backend` cannot take the strides. Each output is a dense block of its
// own.
PlacedGraph place_values(const Graph& graph, ConstantPool& constants, const Backend& backend);

}  // namespace tercel

// Float16 and bfloat16 are ways to store numbers. Arithmetic on them is done in float32.
#pragma once

#include <utility>

#include "import/operator.hpp"

namespace tercel {

// Gives `plain` such inputs as float32. If its first float input was one, its float results are narrowed.
Lowering with_widened_inputs(Lowering plain);

// Does so for an operator.
template <class Node>
Operator<Node> in_float32(Operator<Node> entry) {
  entry.read = [read = std::move(entry.read)](Node& node) { return with_widened_inputs(read(node)); };
  return entry;
}

}  // namespace tercel

// A node that draws numbers keeps a key in the session's state, and adds 1 to it in every call.
#pragma once

#include <cstdint>
#include <optional>

#include "graph/ops.hpp"

namespace tercel {

// Without a seed, the node's number sets it apart from the others.
ConstantPtr first_key(std::optional<uint32_t> seed, int node_number);
// Between 0 and 1.
Value uniform_numbers(Value key, const Dims& shape);
Value normal_numbers(Value key, const Dims& shape);

}  // namespace tercel

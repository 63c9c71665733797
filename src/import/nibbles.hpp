#pragma once

#include "graph/constant.hpp"

namespace tercel {

// Int4 as `type` int8, or uint4 as uint8. Each byte of `packed` holds two elements, the first in its low half.
ConstantPtr from_nibbles(DType type, const Dims& shape, ConstantPtr packed);

}  // namespace tercel

#pragma once

#include "graph/constant.hpp"

namespace tercel::tflite {

// Integers of 2 or 4 `bits`, as `type` int8 or uint8. Each byte of `packed` has its first element in the lowest bits.
ConstantPtr from_packed(DType type, int bits, const Dims& shape, ConstantPtr packed);

}  // namespace tercel::tflite

#pragma once

#include "graph/ops.hpp"

namespace tercel::tflite {

// As `reduce`, but a sum wraps in the type of its terms.
Value plain_reduce(Value x, Reduction kind, const Dims& axes);

}  // namespace tercel::tflite

// A complex64 tensor is float32 with a last axis of 2, for its real and imaginary parts.
#pragma once

#include "import/tflite/node.hpp"

namespace tercel::tflite {

// Lets an operator that only moves elements take complex tensors: it runs on each part. Any other result is that of the
// real part.
Operator<Node> on_parts(Operator<Node> entry);

}  // namespace tercel::tflite

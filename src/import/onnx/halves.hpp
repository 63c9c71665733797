// Float16 is a way to store numbers. Arithmetic on them is done in float32.
#pragma once

#include "import/onnx/node.hpp"

namespace tercel::onnx {

// Gives the operator its float16 inputs as float32. If its first float input was one, its float results are narrowed.
Operator<Node> in_float32(Operator<Node> entry);

}  // namespace tercel::onnx

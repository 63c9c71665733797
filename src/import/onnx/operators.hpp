#pragma once

#include "import/onnx/control.hpp"

namespace tercel::onnx {

// Each operator is in one of the two. One of another domain is named as "com.microsoft.Gelu" is.
const OperatorTable<Node>& plain_operators();
const ControlTable& structured_operators();

}  // namespace tercel::onnx

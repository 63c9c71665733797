#pragma once

#include <functional>

#include "import/onnx/node.hpp"

namespace tercel::onnx {

// What ONNX Runtime's optimiser has folded into a convolution or a product.
std::function<Value(Value)> read_fused_activation(Node& node);

}  // namespace tercel::onnx

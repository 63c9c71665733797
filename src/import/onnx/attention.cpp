#include "import/onnx/node.hpp"

namespace tercel::onnx {

Operators attention_operators() { return {}; }

}  // namespace tercel::onnx

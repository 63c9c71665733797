#include "import/onnx/node.hpp"

namespace tercel::onnx {

Operators index_operators() { return {}; }

}  // namespace tercel::onnx

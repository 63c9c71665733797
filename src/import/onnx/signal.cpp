#include "import/onnx/node.hpp"

namespace tercel::onnx {

Operators signal_operators() { return {}; }

}  // namespace tercel::onnx

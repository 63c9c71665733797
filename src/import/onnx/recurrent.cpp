#include "import/onnx/node.hpp"

namespace tercel::onnx {

Operators recurrent_operators() { return {}; }

}  // namespace tercel::onnx

#include "import/tflite/node.hpp"

namespace tercel::tflite {

Operators signal_operators() { return {}; }

}  // namespace tercel::tflite

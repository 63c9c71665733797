#include "import/tflite/node.hpp"

namespace tercel::tflite {

Operators recurrent_operators() { return {}; }

}  // namespace tercel::tflite

#include "import/tflite/node.hpp"

namespace tercel::tflite {

Operators mediapipe_operators() { return {}; }

}  // namespace tercel::tflite

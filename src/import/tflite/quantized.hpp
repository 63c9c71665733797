// Ways for an operator that knows nothing of quantization to run on quantized tensors. Each leaves a node as it is if
// that has none, or if the operator has taken `Node::codings` for itself.
#pragma once

#include "import/tflite/node.hpp"

namespace tercel::tflite {

// Dequantizes to float32, operates and quantizes.
Operator<Node> through_floats(Operator<Node> entry);
// Likewise in float64, which only the host computes: for sums and powers that a device would round in its own way.
Operator<Node> through_doubles(Operator<Node> entry);
// For a transcendental function of one input.
Operator<Node> through_table(Operator<Node> entry);
// For an operator that only moves or compares elements: it gets the integers, all on one grid.
Operator<Node> on_integers(Operator<Node> entry);

}  // namespace tercel::tflite

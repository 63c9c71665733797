// Products whose weights are quantized, though their activations may be float.
#pragma once

#include "import/tflite/node.hpp"

namespace tercel::tflite {

// Of a product of the inputs `x` and `weights`. Throws unless all, none or only the weights are quantized.
Codings product_codings(Node& node, size_t x, size_t weights);
// Float32 x in 8 bits, on a grid of its own for each part that spans `axes`. A symmetric grid has its zero point at 0.
Quantized quantize_activations(Value x, const Dims& axes, bool is_symmetric);

}  // namespace tercel::tflite

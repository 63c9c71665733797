// Products whose weights are quantized, though their activations may be float.
#pragma once

#include "import/tflite/node.hpp"

namespace tercel::tflite {

// Of a product of the inputs `x` and `weights`. Throws unless all, none or only the weights are quantized.
Codings product_codings(Node& node, size_t x, size_t weights);
// Float32 x in 8 bits, on a grid of its own for each part that spans `axes`. A symmetric grid has its zero point at 0.
Quantized quantize_activations(Value x, const Dims& axes, bool is_symmetric);

// A matrix product of any kind of tensors. Float rows are quantized one by one to meet integer weights.
struct MatrixProduct {
  // The node's first input and its input `weights` tell the kind.
  explicit MatrixProduct(Node& node, size_t weights = 1);
  Value operator()(const Quantized& a, const Quantized& b, Value bias, const Target& target) const;

  Codings codings;
  bool is_symmetric;
};

inline Value flipped(Value x) { return move_axis(x, -1, -2); }

}  // namespace tercel::tflite

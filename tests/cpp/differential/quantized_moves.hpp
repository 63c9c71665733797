// Moves on integers of 8 and 16 bits, whose results must be equal on every backend. They keep the integers spread
// around the middle of their range wherever the zero point lies, so that saturation hides no error.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "differential/moves.hpp"
#include "graph/ops_quantized.hpp"

namespace tercel::test {

inline bool is_quantized(Drawing& d, Slot x) { return d.sketch.type(x) != DType::float32; }
// Drawn when first asked for, unless the operation that gave `x` set it.
Coding coding_of(Drawing& d, Slot x);
// An input of integers, or one of floats that is quantized.
Slot quantized_input(Drawing& d, const Dims& shape);

// Adds a function of the image `x`, which it sees with the channels last, on the same grid or on one like it.
Slot on_quantized_image(Drawing& d, const std::string& what, Slot x,
                        const std::function<Value(const Quantized& x, const Target& target)>& function);
Slot quantized_sum(Drawing& d, Slot a, Slot b);
Slot quantized_gate(Drawing& d, Slot x, Slot gate);
Slot quantized_join(Drawing& d, const std::vector<Slot>& pieces, int axis);

using Product = std::function<Value(const Quantized& x, const Quantized& weights, Value bias, const Target& target)>;
// Draws weights of `shape`, whose first axis counts the outputs, and all other operands. `x` is an image or not.
Slot quantized_product(Drawing& d, const std::string& what, Slot x, const Dims& shape, bool is_image,
                       const Product& product);

// A function of one value, which keeps the type.
Slot table(Drawing& d, Slot x);
Slot requantization(Drawing& d, Slot x);
Slot quantized_arithmetic(Drawing& d, Slot x);
Slot quantized_reduction(Drawing& d, Slot x);
Slot quantized_softmax(Drawing& d, Slot x);
Slot quantized_matrix_product(Drawing& d, Slot x);
// These add an output of another type, and return `x`.
Slot quantized_extreme_index(Drawing& d, Slot x);
Slot dequantization(Drawing& d, Slot x);

}  // namespace tercel::test

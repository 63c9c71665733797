#include "import/tflite/dynamic_range.hpp"

#include "import/formulas.hpp"
#include "tensor/element.hpp"

namespace tercel::tflite {

Codings product_codings(Node& node, size_t x, size_t weights) {
  Codings codings = node.codings();
  if (!is_float(node.input_type(x))) return codings.required({x, weights});
  if (codings) codings.inputs[weights].require();
  // Early converters stored signed bytes under this type, so its meaning is in doubt.
  if (node.input_type(weights) == DType::uint8) unsupported("uint8 weights with float activations are not supported");
  return codings;
}

Quantized quantize_activations(Value x, const Dims& axes, bool is_symmetric) {
  if (!is_symmetric) return quantize_dynamically(x, axes);
  const Value largest = reduce(abs(x), Reduction::max, axes);
  const Grid grid{select(equal(largest, 0.0), 1.0, largest / INT8_MAX), x.builder().scalar(0, DType::int8)};
  return {quantize(x, {grid}), grid};
}

MatrixProduct::MatrixProduct(Node& node, size_t weights)
    : codings(product_codings(node, 0, weights)), is_symmetric(!node.flag("asymmetric_quantize_inputs")) {}

Value MatrixProduct::operator()(const Quantized& a, const Quantized& b, Value bias, const Target& target) const {
  if (!codings) return quantize_steps(affine(a.integers, b.integers, bias), target);
  return matmul(a.grid.scale ? a : quantize_activations(a.integers, {-1}, is_symmetric), b, bias, target);
}

}  // namespace tercel::tflite

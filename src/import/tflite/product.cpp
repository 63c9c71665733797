#include "import/halves.hpp"
#include "import/tflite/dynamic_range.hpp"
#include "import/tflite/node.hpp"

namespace tercel::tflite {
namespace {

// The weights are [outputs, inputs], and x is cut into rows of that many inputs whatever its shape.
Lowering fully_connected(Node& node) {
  node.options(8,
               {"activation", "weights_format", "keep_num_dims", "asymmetric_quantize_inputs", "quantized_bias_type"});
  constexpr uint8_t circle_shuffled = 127;  // [outputs / 16, inputs, 16]
  const bool is_shuffled = node.flag("weights_format");
  if (is_shuffled && (node.scalar<uint8_t>("weights_format") != circle_shuffled || node.is_quantized())) {
    unsupported("a shuffled weights_format is not supported for integers");
  }
  return [is_shuffled, product = MatrixProduct(node), activation = node.activation(),
          keeps_axes = node.flag("keep_num_dims")](const Inputs& in) {
    if (in[1].rank() != 2) invalid_model("expected weights [outputs,inputs], got ", in[1].shape());
    Quantized x = product.codings.input(in, 0);
    if (!keeps_axes) x.integers = reshape(x.integers, {-1, in[1].size(1)});
    Quantized weights = product.codings.input(in, 1);
    if (is_shuffled) weights.integers = reshape(flipped(reshape(in[1], {-1, in[1].size(1), 16})), in[1].shape());
    return product(x, rearranged(weights, flipped), in[2] ? reshape(in[2], {in[1].size(0)}) : Value(),
                   product.codings.target(in, activation));
  };
}

Lowering batch_matmul(Node& node) {
  node.options(101, {"adj_x", "adj_y", "asymmetric_quantize_inputs"});
  return [product = MatrixProduct(node), flips_a = node.flag("adj_x"), flips_b = node.flag("adj_y")](const Inputs& in) {
    const Quantized a = product.codings.input(in, 0);
    const Quantized b = product.codings.input(in, 1);
    return product(flips_a ? rearranged(a, flipped) : a, flips_b ? rearranged(b, flipped) : b, {},
                   product.codings.target(in));
  };
}

}  // namespace

Operators product_operators() {
  const Operators all{
      {"BATCH_MATMUL", 2, 2, batch_matmul},
      {"FULLY_CONNECTED", 2, 3, fully_connected},
  };
  return each(in_float32, all);
}

}  // namespace tercel::tflite

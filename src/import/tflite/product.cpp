#include "import/tflite/node.hpp"

namespace tercel::tflite {
namespace {

// The weights are [outputs, inputs], and x is cut into rows of that many inputs whatever its shape.
Lowering fully_connected(Node& node) {
  node.options(8,
               {"activation", "weights_format", "keep_num_dims", "asymmetric_quantize_inputs", "quantized_bias_type"});
  if (node.flag("weights_format")) unsupported("a shuffled weights_format is not supported");
  return [activation = node.activation(), keeps_axes = node.flag("keep_num_dims")](const Inputs& in) {
    const Value product = matmul(keeps_axes ? in[0] : reshape(in[0], {-1, in[1].size(1)}), transpose(in[1], {1, 0}));
    return activation(in[2] ? product + reshape(in[2], {in[1].size(0)}) : product);
  };
}

Lowering batch_matmul(Node& node) {
  node.options(101, {"adj_x", "adj_y", "asymmetric_quantize_inputs"});
  return [flips_a = node.flag("adj_x"), flips_b = node.flag("adj_y")](const Inputs& in) {
    return matmul(flips_a ? move_axis(in[0], -1, -2) : in[0], flips_b ? move_axis(in[1], -1, -2) : in[1]);
  };
}

}  // namespace

Operators product_operators() {
  return {
      {"BATCH_MATMUL", 2, 2, batch_matmul},
      {"FULLY_CONNECTED", 2, 3, fully_connected},
  };
}

}  // namespace tercel::tflite

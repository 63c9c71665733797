// The activations and products into which ONNX Runtime's optimisers fuse standard operators.
#include "import/formulas.hpp"
#include "import/onnx/linear.hpp"
#include "import/onnx/transformer.hpp"
#include "import/rearrange.hpp"

namespace tercel::onnx {
namespace {

template <bool through_tanh>
Value biased_gelu(const Inputs& in) {
  return gelu(in[1] ? in[0] + in[1] : in[0], through_tanh);
}

Lowering quick_gelu(Node& node) {
  return [alpha = node.real("alpha", 1.702F)](const Inputs& in) { return swish(in[0], alpha); };
}

Lowering fused_matmul(Node& node) {
  const auto read_side = [&](std::string_view batch_flag, std::string_view flag) {
    return [moves_rows = node.flag(batch_flag), flips = node.flag(flag)](Value x) {
      if (moves_rows) x = move_axis(x, 0, -2);
      return flips && x.rank() > 1 ? move_axis(x, -1, -2) : x;
    };
  };
  return [left = read_side("transBatchA", "transA"), right = read_side("transBatchB", "transB"),
          alpha = node.real("alpha", 1)](const Inputs& in) {
    const Value product = matmul(left(in[0]), right(in[1]));
    return alpha == 1 ? product : product * alpha;
  };
}

Quantized by_columns(Value b, Value scale, Value zero) { return {b, grid_along(scale, zero, b.type(), b.shape(), -1)}; }

Value dynamic_quantize_matmul(const Inputs& in) {
  const Quantized a = quantize_dynamically(in[0], axes_between(0, in[0].rank()));
  return matmul(a, by_columns(in[1], in[2], in[3]), in[4], {});
}

Value matmul_integer_to_float(const Inputs& in) {
  return real_product(in[0], in[2], in[4], in[1], in[3], in[5], in[6]);
}

}  // namespace

Value real_product(Value a, Value a_scale, Value a_zero, Value b, Value b_scale, Value b_zero, Value bias) {
  const Quantized left{a, grid_along(a_scale, a_zero, a.type(), a.shape(), -2)};
  return matmul(left, by_columns(b, b_scale, b_zero), bias, {});
}

Operators fused_operators() {
  return {
      {"com.microsoft.BiasGelu", 2, 2, biased_gelu<false>},
      {"com.microsoft.DynamicQuantizeMatMul", 3, 5, dynamic_quantize_matmul},
      {"com.microsoft.FastGelu", 1, 2, biased_gelu<true>},
      {"com.microsoft.FusedMatMul", 2, 2, fused_matmul},
      {"com.microsoft.Gelu", 1, 1, biased_gelu<false>},
      {"com.microsoft.MatMulIntegerToFloat", 4, 7, matmul_integer_to_float},
      {"com.microsoft.QuickGelu", 1, 1, quick_gelu},
  };
}

}  // namespace tercel::onnx

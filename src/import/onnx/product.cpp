#include "import/onnx/node.hpp"

namespace tercel::onnx {
namespace {

Value scaled(Value x, float factor) { return factor == 1 ? x : x * factor; }

Lowering gemm(Node& node) {
  const float alpha = node.real("alpha", 1);
  const float beta = node.real("beta", 1);
  return [=, flips_a = node.flag("transA"), flips_b = node.flag("transB")](const Inputs& in) {
    const Value a = flips_a && in[0].rank() > 1 ? move_axis(in[0], -1, -2) : in[0];
    const Value product = scaled(matmul(a, transpose(in[1], flips_b ? Dims{1, 0} : Dims{0, 1})), alpha);
    return in[2] && beta != 0 ? product + scaled(in[2], beta) : product;
  };
}

}  // namespace

Operators product_operators() {
  return {
      {"Gemm", 2, 3, gemm},
      {"MatMul", matmul},
  };
}

}  // namespace tercel::onnx

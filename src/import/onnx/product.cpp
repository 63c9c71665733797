#include "import/onnx/node.hpp"

namespace tercel::onnx {
namespace {

Value scaled(Value x, float factor) { return factor == 1 ? x : x * factor; }

Lowering gemm(Node& node) {
  const float alpha = node.real("alpha", 1);
  const float beta = node.real("beta", 1);
  const Dims a_order = node.flag("transA") ? Dims{1, 0} : Dims{0, 1};
  const Dims b_order = node.flag("transB") ? Dims{1, 0} : Dims{0, 1};
  return [=](const Inputs& in) {
    const Value product = scaled(matmul(transpose(in[0], a_order), transpose(in[1], b_order)), alpha);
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

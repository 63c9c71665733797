// Operators whose inputs are integers, each followed by its scale and its zero point, or by a zero point alone.
#include "import/onnx/integer_forms.hpp"
#include "import/onnx/linear.hpp"

namespace tercel::onnx {
namespace {

// Where an operator has its inputs.
struct Signature {
  // The integers of each operand.
  std::vector<size_t> operands;
  // The result's scale.
  size_t result = 0;
  // For the first two operands, the axis along which a list of scales runs.
  std::array<int64_t, 2> axes{};
  size_t bias = any_number;
};

Group group_of(const Inputs& in, const Signature& signature) {
  Group group{in};
  for (const size_t at : signature.operands) {
    const Value x = in[at];
    const int64_t axis = signature.axes[group.quantized.size() == 1 ? 1 : 0];
    group.quantized.push_back({x, grid_along(in[at + 1], in[at + 2], x.type(), x.shape(), axis)});
  }
  if (signature.bias != any_number) group.quantized.push_back({in[signature.bias]});
  if (const Value scale = in[signature.result]) {
    const Value zero = in[signature.result + 1];
    group.target.grid = grid_along(scale, zero, (zero ? zero : group[0].integers).type(), {1}, 0);
  }
  group.real.values = {};
  return group;
}

Value required(Value result) {
  if (!result) unsupported("the operands' types, or the axes along which their scales vary, are not supported");
  return result;
}

Lowering qlinear(const Node& node, Signature signature, IntegerForm form) {
  for (size_t i = 0; i < signature.operands.size(); ++i) {
    check_grid(node, signature.operands[i] + 1, signature.operands[i], signature.axes[i == 1 ? 1 : 0]);
  }
  check_grid(node, signature.result);
  return [signature = std::move(signature), form = std::move(form)](const Inputs& in) {
    return required(form(group_of(in, signature)));
  };
}

Lowering unary(const Node& node, IntegerForm form) { return qlinear(node, {{0}, 3}, std::move(form)); }

template <Value (*form)(const Group&)>
Lowering binary(Node& node) {
  return qlinear(node, {{0, 3}, 6, {-2, -1}}, form);
}

Lowering convolution(Node& node) { return qlinear(node, {{0, 3}, 6, {1, 0}, 8}, integer_convolution(node)); }

Lowering gemm(Node& node) {
  const int64_t columns = Node(node).flag("transB") ? 0 : 1;
  return qlinear(node, {{0, 3}, 7, {0, columns}, 6}, integer_gemm(node));
}

Lowering sigmoid(Node& node) {
  return unary(node, [](const Group& in) { return quantize(apply(Op::sigmoid, dequantize(in[0])), in.target); });
}

Lowering leaky_relu(Node& node) {
  return unary(node, [alpha = node.real("alpha", 0.01F)](const Group& in) {
    return quantize(apply(Op::prelu, dequantize(in[0]), alpha), in.target);
  });
}

Lowering softmax(Node& node) { return unary(node, integer_softmax_of_opset(node, node.integer("opset"))); }

Lowering pooling(Node& node, const IntegerForm& form) {
  if (!node.flag("channels_last")) return unary(node, form);
  return unary(node, [form](Group in) {
    in.quantized[0].integers = move_axis(in[0].integers, -1, 1);
    return move_axis(required(form(in)), 1, -1);
  });
}

Lowering concatenation(Node& node) {
  Signature signature;
  for (size_t at = 2; at < node.input_count(); at += 3) signature.operands.push_back(at);
  return qlinear(node, signature, integer_concat(node));
}

Lowering where(Node& node) {
  check_grid(node, 7);
  return [](const Inputs& in) {
    const Group group = group_of(in, {{1, 4}, 7});
    return select(in[0], requantize(group[0], group.target), requantize(group[1], group.target));
  };
}

// Inputs 0 and 1 with the zero points 2 and 3, and no scales. A list of zero points runs along `axes`.
Lowering unscaled(IntegerForm form, std::array<int64_t, 2> axes) {
  return [form = std::move(form), axes](const Inputs& in) {
    Group group{{in.builder, {}}};
    for (size_t i = 0; i < 2; ++i) {
      const Value zero = in[i + 2];
      const Value ones = broadcast(in.builder.scalar(1, DType::float32), zero ? zero.shape() : Dims());
      group.quantized.push_back({in[i], {{}, grid_along(ones, zero, in[i].type(), in[i].shape(), axes[i]).zero}});
    }
    return required(form(group));
  };
}

}  // namespace

Operators qlinear_operators() {
  return {
      {"ConvInteger", 2, 4, [](Node& node) { return unscaled(integer_convolution(node), {1, 0}); }},
      {"MatMulInteger", 2, 4, [](Node&) { return unscaled(integer_matmul, {-2, -1}); }},
      {"QLinearConv", 8, 9, convolution},
      {"QLinearMatMul", 8, 8, binary<integer_matmul>},
      {"com.microsoft.QGemm", 6, 9, gemm},
      {"com.microsoft.QLinearAdd", 2, 8, binary<integer_arithmetic<add>>},
      {"com.microsoft.QLinearAveragePool", 2, 5, [](Node& node) { return pooling(node, integer_average_pool(node)); }},
      {"com.microsoft.QLinearConcat", 5, any_number, concatenation},
      {"com.microsoft.QLinearGlobalAveragePool", 5, 5,
       [](Node& node) { return pooling(node, integer_global_average_pool); }},
      {"com.microsoft.QLinearLeakyRelu", 2, 5, leaky_relu},
      {"com.microsoft.QLinearMul", 2, 8, binary<integer_arithmetic<multiply>>},
      {"com.microsoft.QLinearSigmoid", 2, 5, sigmoid},
      {"com.microsoft.QLinearSoftmax", 2, 5, softmax},
      {"com.microsoft.QLinearWhere", 9, 9, where},
  };
}

}  // namespace tercel::onnx

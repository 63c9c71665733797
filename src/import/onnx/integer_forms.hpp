// What a float operator becomes when its operands are quantized. These forms serve both the groups of DequantizeLinear,
// operator and QuantizeLinear, and the QLinear operators.
#pragma once

#include <functional>
#include <vector>

#include "graph/ops_quantized.hpp"
#include "import/onnx/node.hpp"
#include "tensor/element.hpp"

namespace tercel::onnx {

struct Group {
  // The float operator's own inputs.
  Inputs real;
  // What each was dequantized from. One that was not has no integers.
  std::vector<Quantized> quantized;
  Target target;

  Quantized operator[](size_t index) const { return index < quantized.size() ? quantized[index] : Quantized(); }
};

// Gives the result on the group's target, or no value if the operands do not suit integer arithmetic.
using IntegerForm = std::function<Value(const Group& in)>;

inline bool is_byte(Value x) { return x && (x.type() == DType::uint8 || x.type() == DType::int8); }
// Whether `x` can be the left operand of an integer product.
inline bool is_factor(Value x) { return is_byte(x) || (x && x.type() == DType::int16); }

// Whether integer kernels take `x` as an image.
inline bool is_activation(const Quantized& x) {
  return x.integers && is_narrow(x.integers.type()) && is_per_tensor(x.grid);
}

// The grid on which integers of the type of `x` stand for themselves.
inline Grid unit_grid(Value x) { return {x.builder().scalar(1, DType::float32), x.builder().scalar(0, x.type())}; }

// `x` after `move`, which reorders axes, with its grid in step.
inline Quantized rearranged(const Quantized& x, const std::function<Value(Value)>& move) {
  const auto follow = [&](Value parameter) {
    if (!parameter || parameter.count() == 1) return parameter;
    Dims shape = parameter.shape();
    while (shape.rank() < x.integers.rank()) shape.insert(0, 1);
    return move(reshape(parameter, shape));
  };
  return {move(x.integers), {follow(x.grid.scale), follow(x.grid.zero)}};
}

// These read the attributes of the operator that they name, and live beside it.
IntegerForm integer_average_pool(Node& node);
IntegerForm integer_concat(Node& node);
IntegerForm integer_convolution(Node& node);
IntegerForm integer_gemm(Node& node);
IntegerForm integer_max_pool(Node& node);
IntegerForm integer_reduce_mean(Node& node);
IntegerForm integer_resize(Node& node);
IntegerForm integer_softmax(Node& node);
IntegerForm integer_transposed_convolution(Node& node);
// Softmax as it is in `opset`.
IntegerForm integer_softmax_of_opset(Node& node, int64_t opset);

Value integer_global_average_pool(const Group& in);
Value integer_matmul(const Group& in);

template <Value (*formula)(const Quantized&, const Quantized&, const Target&)>
Value integer_arithmetic(const Group& in) {
  return is_activation(in[0]) && is_activation(in[1]) ? formula(in[0], in[1], in.target) : Value();
}

// Input 2 of a product of inputs 0 and 1: as integers where they count steps of the two scales' product, or else real.
Value bias_of(const Group& in);

}  // namespace tercel::onnx

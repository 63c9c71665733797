#include <cmath>

#include "graph/ops_coded.hpp"
#include "import/formulas.hpp"
#include "import/halves.hpp"
#include "import/numbers.hpp"
#include "import/onnx/node.hpp"
#include "import/onnx/tensor.hpp"
#include "tensor/element.hpp"

namespace tercel::onnx {
namespace {

Value cosh(Value x) { return (exp(x) + exp(-x)) * 0.5; }

Value asin(Value x) { return atan(x / sqrt((1.0 - x) * (1.0 + x))); }
Value acos(Value x) { return atan(sqrt((1.0 - x) / (1.0 + x))) * 2.0; }
Value acosh(Value x) { return log1p(x - 1.0 + sqrt(x - 1.0) * sqrt(x + 1.0)); }
Value atanh(Value x) { return (log1p(x) - log1p(-x)) * 0.5; }

Value asinh(Value x) {
  const Value inverse = 1.0 / abs(x);
  return log1p(abs(x) + abs(x) / (inverse + sqrt(square(inverse) + 1.0))) * apply(Op::sign, x);
}

// The exponent may have another type than the base.
Value power(Value base, Value exponent) {
  const DType type = is_float(exponent.type()) && !is_float(base.type()) ? DType::float64 : base.type();
  return cast(apply(Op::power, cast(base, type), cast(exponent, type)), base.type());
}

Value mean(const Inputs& in) { return accumulate(Op::add, in.values) / static_cast<double>(in.values.size()); }

Lowering mod(Node& node) {
  return [truncates = node.flag("fmod")](const Inputs& in) {
    return truncates ? apply(Op::remainder, in[0], in[1]) : floor_mod(in[0], in[1]);
  };
}

Lowering is_infinite(Node& node) {
  const bool negative = node.flag("detect_negative", true);
  const bool positive = node.flag("detect_positive", true);
  return [=](const Inputs& in) {
    const Value x = widened(in[0]);
    return equal(negative && positive ? abs(x) : negative ? -x : positive ? x : x * 0.0, INFINITY);
  };
}

Lowering clip(Node& node) {
  return [low = node.argument("min", 11, 1), high = node.argument("max", 11, 2)](const Inputs& in) {
    Value x = in[0];
    // A bound from an attribute is float32 whatever x is.
    if (const Value bound = low(in)) x = max(x, cast(reshape(bound, {}), x.type()));
    if (const Value bound = high(in)) x = min(x, cast(reshape(bound, {}), x.type()));
    return x;
  };
}

// An activation whose one attribute is "alpha".
Operator<Node>::Reader with_alpha(float otherwise, Value (*formula)(Value x, double alpha)) {
  return [=](Node& node) -> Lowering {
    return [formula, alpha = node.real("alpha", otherwise)](const Inputs& in) { return formula(in[0], alpha); };
  };
}

Value celu(Value x, double alpha) { return select(less(x, 0.0), (exp(x / alpha) - 1.0) * alpha, x); }
Value leaky_relu(Value x, double alpha) { return apply(Op::prelu, x, alpha); }

Lowering selu(Node& node) {
  const float alpha = node.real("alpha", 1.6732632F);
  const float gamma = node.real("gamma", 1.050701F);
  return [=](const Inputs& in) { return elu(in[0], alpha) * gamma; };
}

Lowering read_hard_sigmoid(Node& node) {
  const float alpha = node.real("alpha", 0.2F);
  const float beta = node.real("beta", 0.5F);
  return [=](const Inputs& in) { return hard_sigmoid(in[0], alpha, beta); };
}

Lowering read_gelu(Node& node) {
  const bool through_tanh = node.choice<bool>("approximate", {{"none", false}, {"tanh", true}});
  return [=](const Inputs& in) { return gelu(in[0], through_tanh); };
}

Lowering gated_gelu(Node& node) {
  return [gate = read_gelu(node)](const Inputs& in) { return gate.lower(in.builder, in.values)[0] * in[1]; };
}

Lowering gated_swish(Node& node) {
  return [alpha = node.real("alpha", 1)](const Inputs& in) { return swish(in[0], alpha) * in[1]; };
}

Lowering shrink(Node& node) {
  const float bias = node.real("bias", 0);
  const float threshold = node.real("lambd", 0.5F);
  return [=](const Inputs& in) {
    const Value x = is_float(in[0].type()) ? in[0] : cast(in[0], DType::float64);
    return cast(select(less(x, -threshold), x + bias, select(less(threshold, x), x - bias, 0.0)), in[0].type());
  };
}

// Cast, and CastLike with its second input.
template <bool is_like>
Lowering read_cast(Node& node) {
  const DType stated = is_like ? DType::float32 : element_type(node.integer("to"));
  const auto rounding = node.choice<Rounding>(
      "round_mode", {{"up", Rounding::up}, {"down", Rounding::down}, {"nearest", Rounding::nearest}});
  return [=, saturates = node.flag("saturate", true)](const Inputs& in) {
    const DType type = is_like ? in[1].type() : stated;
    if (!is_coded(type) || type == in[0].type()) return cast(in[0], type);
    return type == DType::float8_e8m0fnu ? encode_exponent(in[0], rounding, saturates) : encode(in[0], type, saturates);
  };
}

// Outside training, or with a ratio of 0, it drops nothing, and its mask is all ones.
Lowering dropout(Node& node) {
  node.without_effect({"ratio", "seed"});
  if (node.output_count() > 2) invalid_model("expected at most 2 outputs");
  return [outputs = node.output_count(), mask_is_boolean = node.opset() >= 10](const Inputs& in) {
    if (in[2] && read_integer(in[2]) != 0 && (!in[1] || read_reals(in[1], 1)[0] != 0))
      unsupported("training_mode is not supported");
    const Value x = in[0];
    if (outputs == 1) return std::vector{x};
    return std::vector{x, broadcast(in.builder.scalar(1, mask_is_boolean ? DType::boolean : x.type()), x.shape())};
  };
}

Operators arithmetic_operators() {
  return {
      {"Abs", Op::abs},
      {"Acos", acos},
      {"Acosh", acosh},
      {"Add", Op::add},
      {"And", Op::min},
      {"Asin", asin},
      {"Asinh", asinh},
      {"Atan", tercel::atan},
      {"Atanh", atanh},
      {"Ceil", Op::ceil},
      {"Celu", 1, 1, with_alpha(1, celu)},
      {"Clip", 1, 3, clip},
      {"Cos", Op::cos},
      {"Cosh", cosh},
      {"Div", Op::divide},
      {"Elu", 1, 1, with_alpha(1, elu)},
      {"Equal", Op::equal},
      {"Erf", Op::erf},
      {"Exp", Op::exp},
      {"Expm1", tercel::expm1},
      {"Floor", Op::floor},
      {"GeGLU", 2, 2, gated_gelu},
      {"Gelu", 1, 1, read_gelu},
      {"Greater", greater},
      {"GreaterOrEqual", greater_equal},
      {"HardSigmoid", 1, 1, read_hard_sigmoid},
      {"HardSwish", hard_swish},
      {"IsInf", 1, 1, is_infinite},
      {"IsNaN", [](Value x) { return is_nan(widened(x)); }},
      {"LeakyRelu", 1, 1, with_alpha(0.01F, leaky_relu)},
      {"Less", Op::less},
      {"LessOrEqual", Op::less_equal},
      {"Log", Op::log},
      {"Log1p", tercel::log1p},
      {"Max", 1, any_number, [](const Inputs& in) { return accumulate(Op::max, in.values); }},
      {"Mean", 1, any_number, mean},
      {"Min", 1, any_number, [](const Inputs& in) { return accumulate(Op::min, in.values); }},
      {"Mish", [](Value x) { return x * tanh(softplus(x)); }},
      {"Mod", 2, 2, mod},
      {"Mul", Op::multiply},
      {"Neg", Op::negate},
      {"Not", logical_not},
      {"Or", Op::max},
      {"PRelu", Op::prelu},
      {"Pow", power},
      {"Reciprocal", [](Value x) { return 1.0 / x; }},
      {"Relu", relu},
      {"Round", Op::round},
      {"Selu", 1, 1, selu},
      {"Shrink", 1, 1, shrink},
      {"Sigmoid", Op::sigmoid},
      {"Sign", Op::sign},
      {"Sin", Op::sin},
      {"Sinh", [](Value x) { return tanh(x) * cosh(x); }},
      {"Softplus", softplus},
      {"Softsign", softsign},
      {"Sqrt", Op::sqrt},
      {"Sub", Op::subtract},
      {"Sum", 1, any_number, [](const Inputs& in) { return accumulate(Op::add, in.values); }},
      {"SwiGLU", 2, 2, gated_swish},
      {"Swish", 1, 1, with_alpha(1, swish)},
      {"Tan", [](Value x) { return apply(Op::sin, x) / apply(Op::cos, x); }},
      {"Tanh", Op::tanh},
      {"ThresholdedRelu", 1, 1, with_alpha(1, thresholded_relu)},
      {"Where", 3, 3, [](const Inputs& in) { return select(in[0], in[1], in[2]); }},
      {"Xor", not_equal},
  };
}

}  // namespace

Operators elementwise_operators() {
  Operators all = each(in_float32, arithmetic_operators());
  all.insert(all.end(), {
                            {"Cast", 1, 1, read_cast<false>},
                            {"CastLike", 2, 2, read_cast<true>},
                            {"Dropout", 1, 3, dropout},
                            {"Identity", [](Value x) { return x; }},
                        });
  return all;
}

}  // namespace tercel::onnx

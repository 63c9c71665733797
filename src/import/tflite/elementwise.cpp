#include "import/formulas.hpp"
#include "import/halves.hpp"
#include "import/rearrange.hpp"
#include "import/tflite/quantized.hpp"
#include "tensor/element.hpp"

namespace tercel::tflite {
namespace {

using QuantizedArithmetic = Value (*)(const Quantized&, const Quantized&, const Target&);

Operator<Node>::Reader arithmetic(Op op, int options_type, QuantizedArithmetic quantized = nullptr) {
  return [=](Node& node) -> Lowering {
    if (op == Op::add || op == Op::subtract) {
      node.options(options_type, {"activation", "pot_scale_int16"});
    } else {
      node.options(options_type, {"activation"});
    }
    if (quantized && node.is_quantized()) {
      return [quantized, codings = node.codings().required({0, 1}), activation = node.activation()](const Inputs& in) {
        return quantized(codings.input(in, 0), codings.input(in, 1), codings.target(in, activation));
      };
    }
    return [op, activation = node.activation()](const Inputs& in) { return activation(apply(op, in[0], in[1])); };
  };
}

Value floor_divide(Value a, Value b) {
  if (is_float(a.type())) return apply(Op::floor, a / b);
  return a / b - cast(not_equal(floor_mod(a, b), apply(Op::remainder, a, b)), a.type());
}

// A condition of rank 1 chooses along the first axis.
Value select_rows(const Inputs& in) { return select(extend_rank(in[0], in[1].rank()), in[1], in[2]); }

Lowering leaky_relu(Node& node) {
  node.options(75, {"alpha"});
  return [alpha = node.real("alpha")](const Inputs& in) { return apply(Op::prelu, in[0], alpha); };
}

Lowering read_gelu(Node& node) {
  node.options(116, {"approximate"});
  return [through_tanh = node.flag("approximate")](const Inputs& in) { return gelu(in[0], through_tanh); };
}

Lowering read_cast(Node& node) {
  node.options(37, {"in_data_type", "out_data_type"});  // the tensors say the same
  node.codings();                                       // it casts the stored integers
  return [type = node.output_type()](const Inputs& in) { return cast(in[0], type); };
}

// A sparse constant is dense as soon as it is read.
Lowering densify(Node& node) {
  node.codings();
  return [](const Inputs& in) { return in[0]; };
}

// From floats or one grid, to floats or another.
Lowering convert(Node& node) {
  const Codings codings = node.codings(/*takes_wide=*/true);
  const bool from_floats = is_float(node.input_type(0));
  if (!from_floats) codings.inputs[0].require();
  if (!is_float(node.output_type())) codings.outputs[0].require();
  return [codings, from_floats, type = node.output_type()](const Inputs& in) {
    return cast(
        from_floats ? quantize(in[0], codings.target(in)) : requantize(codings.input(in, 0), codings.target(in)), type);
  };
}

Operators arithmetic_operators() {
  return {
      {"ABS", Op::abs},
      {"ADD", 2, 2, arithmetic(Op::add, 11, add)},
      {"ADD_N", 1, any_number, [](const Inputs& in) { return accumulate(Op::add, in.values); }},
      {"CEIL", Op::ceil},
      through_table({"COS", Op::cos}),
      {"DIV", 2, 2, arithmetic(Op::divide, 29)},
      through_table({"ELU", [](Value x) { return elu(x, 1); }}),
      {"EQUAL", Op::equal},
      through_table({"EXP", Op::exp}),
      {"FLOOR", Op::floor},
      {"FLOOR_DIV", floor_divide},
      {"FLOOR_MOD", floor_mod},
      through_table({"GELU", 1, 1, read_gelu}),
      {"GREATER", greater},
      {"GREATER_EQUAL", greater_equal},
      {"HARD_SWISH", hard_swish},
      {"LEAKY_RELU", 1, 1, leaky_relu},
      {"LESS", Op::less},
      {"LESS_EQUAL", Op::less_equal},
      through_table({"LOG", Op::log}),
      {"LOGICAL_AND", Op::min},
      {"LOGICAL_NOT", logical_not},
      {"LOGICAL_OR", Op::max},
      through_table({"LOGISTIC", Op::sigmoid}),
      {"MAXIMUM", Op::max},
      {"MINIMUM", Op::min},
      {"MUL", 2, 2, arithmetic(Op::multiply, 21, multiply)},
      {"NEG", Op::negate},
      {"NOT_EQUAL", not_equal},
      through_doubles({"POW", Op::power}),
      {"PRELU", Op::prelu},
      {"RELU", relu},
      {"RELU6", relu6},
      {"RELU_0_TO_1", [](Value x) { return clamp(x, 0.0, 1.0); }},
      {"RELU_N1_TO_1", relu_n1_to_1},
      {"ROUND", Op::round},
      {"RSQRT", [](Value x) { return 1.0 / sqrt(x); }},
      {"SELECT", 3, 3, select_rows},
      {"SELECT_V2", 3, 3, [](const Inputs& in) { return select(in[0], in[1], in[2]); }},
      {"SIGN", Op::sign},
      through_table({"SIN", Op::sin}),
      {"SQRT", Op::sqrt},
      {"SQUARE", square},
      {"SQUARED_DIFFERENCE", [](Value a, Value b) { return square(a - b); }},
      {"SUB", 2, 2, arithmetic(Op::subtract, 28, subtract)},
      through_table({"TANH", Op::tanh}),
  };
}

}  // namespace

Operators elementwise_operators() {
  Operators all = each(in_float32, arithmetic_operators());
  all.insert(all.end(), {
                            {"CAST", 1, 1, read_cast},
                            {"DENSIFY", 1, 1, densify},
                            {"DEQUANTIZE", 1, 1, convert},
                            {"QUANTIZE", 1, 1, convert},
                        });
  return all;
}

}  // namespace tercel::tflite

#include <algorithm>
#include <cmath>

#include "import/formulas.hpp"
#include "import/fourier.hpp"
#include "import/halves.hpp"
#include "import/numbers.hpp"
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
  const bool is_complex = node.has_complex_input();
  if (is_complex && node.complex_tensors().outputs[0]) return [](const Inputs& in) { return in[0]; };
  return [is_complex, type = node.output_type()](const Inputs& in) {
    return cast(is_complex ? real_part(in[0]) : in[0], type);
  };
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

Lowering read_quantize(Node& node) {
  const std::optional<Microscaling> rounded = node.microscaling();
  if (!rounded) return convert(node);
  return [rounded = *rounded](const Inputs& in) { return rounded(in[0]); };
}

// The range is moved until 0 is one of its levels.
Lowering fake_quantize(Node& node) {
  node.options(58, {"min", "max", "num_bits", "narrow_range"});
  const int32_t bits = node.integer("num_bits");
  const float range = node.real("max") - node.real("min");
  if (bits < 2 || bits > 16 || !(range > 0)) invalid_model("expected 2 to 16 bits, and a min below the max");
  const auto steps = static_cast<float>((1 << bits) - (node.flag("narrow_range") ? 2 : 1));
  const float scale = range / steps;
  const float zero = std::clamp(std::round(-node.real("min") / scale), 0.0F, steps);
  return [scale, low = -zero * scale, high = (steps - zero) * scale](const Inputs& in) {
    return apply(Op::floor, (clamp(in[0], low, high) - low) * (1 / scale) + 0.5) * scale + low;
  };
}

// How many of the boundaries each element reaches.
Lowering bucketize(Node& node) {
  node.options(115, {"boundaries"});
  const auto boundaries = node.vector<float>("boundaries");
  if (!std::ranges::is_sorted(boundaries)) invalid_model("the boundaries are not sorted");
  return [all = Constant::stored(DType::float32, {std::ssize(boundaries)},
                                 copy_bytes(std::as_bytes(std::span(boundaries))))](const Inputs& in) {
    const DType type = in[0].type() == DType::float64 ? DType::float64 : DType::float32;
    const Value is_below = less(unsqueeze(cast(in[0], type), {-1}), cast(in.builder.constant(all), type));
    return squeeze(reduce(cast(logical_not(is_below), DType::int32), Reduction::sum, {-1}), {-1});
  };
}

DType unsigned_like(DType type) {
  const int64_t size = size_of(type);
  return size == 1 ? DType::uint8 : size == 2 ? DType::uint16 : size == 4 ? DType::uint32 : DType::uint64;
}

// The side with the smaller type has a last axis more, for the parts of an element from its lowest on.
Lowering read_bitcast(Node& node) {
  node.codings();  // it reads the stored integers
  return [type = node.output_type()](const Inputs& in) {
    const int64_t from = size_of(in[0].type());
    const int64_t to = size_of(type);
    if (from == to) return bitcast(in[0], type);
    const Value bits = bitcast(in[0], unsigned_like(in[0].type()));
    const DType wide = unsigned_like(from > to ? in[0].type() : type);
    const int64_t parts = std::max(from, to) / std::min(from, to);
    const Value shifts = counting(in.builder, parts, wide) * static_cast<double>(8 * std::min(from, to));
    if (from > to)
      return bitcast(cast(apply(Op::shift_right, unsqueeze(bits, {-1}), shifts), unsigned_like(type)), type);
    if (bits.size(-1) != parts)
      invalid_model("the last axis of ", in[0].type(), bits.shape(), " does not make one ", type);
    const Value placed = apply(Op::shift_left, cast(bits, wide), shifts);
    return bitcast(squeeze(accumulate(Op::bit_or, split_evenly(placed, -1, parts)), {-1}), type);
  };
}

Value shift_right(Value x, Value amounts) {
  return apply(Op::shift_right, x, clamp(amounts, 0.0, static_cast<double>(8 * size_of(x.type()) - 1)));
}

Operators arithmetic_operators() {
  return {
      {"ABS", Op::abs},
      {"ADD", 2, 2, arithmetic(Op::add, 11, add)},
      {"ADD_N", 1, any_number, [](const Inputs& in) { return accumulate(Op::add, in.values); }},
      through_doubles({"ATAN2", [](Value y, Value x) { return atan2(y, x); }}),
      {"BITWISE_XOR", Op::bit_xor},
      {"BUCKETIZE", 1, 1, bucketize},
      {"CEIL", Op::ceil},
      through_table({"COS", Op::cos}),
      {"DIV", 2, 2, arithmetic(Op::divide, 29)},
      through_table({"ELU", [](Value x) { return elu(x, 1); }}),
      {"EQUAL", Op::equal},
      through_table({"EXP", Op::exp}),
      {"FAKE_QUANT", 1, 1, fake_quantize},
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
      {"RIGHT_SHIFT", shift_right},
      {"ROUND", Op::round},
      {"RSQRT", [](Value x) { return 1.0 / sqrt(x); }},
      {"SELECT", 3, 3, select_rows},
      {"SELECT_V2", 3, 3, [](const Inputs& in) { return select(in[0], in[1], in[2]); }},
      {"SIGN", Op::sign},
      through_table({"SIN", Op::sin}),
      {"SQRT", Op::sqrt},
      {"SQUARE", square},
      {"SQUARED_DIFFERENCE", [](Value a, Value b) { return square(a - b); }},
      {"STABLEHLO_ADD", Op::add},
      {"STABLEHLO_AND",
       [](Value a, Value b) { return apply(a.type() == DType::boolean ? Op::min : Op::bit_and, a, b); }},
      {"STABLEHLO_MAXIMUM", Op::max},
      {"STABLEHLO_MINIMUM", Op::min},
      {"STABLEHLO_MULTIPLY", Op::multiply},
      {"STABLEHLO_SHIFT_LEFT", Op::shift_left},
      {"SUB", 2, 2, arithmetic(Op::subtract, 28, subtract)},
      through_table({"TANH", Op::tanh}),
  };
}

}  // namespace

Operators elementwise_operators() {
  Operators all = each(in_float32, arithmetic_operators());
  all.insert(all.end(), {
                            {"BITCAST", 1, 1, read_bitcast},
                            {"CAST", 1, 1, read_cast},
                            {"DENSIFY", 1, 1, densify},
                            {"DEQUANTIZE", 1, 1, convert},
                            {"QUANTIZE", 1, 1, read_quantize},
                        });
  return all;
}

}  // namespace tercel::tflite

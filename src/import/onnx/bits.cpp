// Operators on the bits of elements.
#include <bit>

#include "base/arithmetic.hpp"
#include "import/numbers.hpp"
#include "import/onnx/node.hpp"
#include "import/rearrange.hpp"

namespace tercel::onnx {
namespace {

Lowering shift(Node& node) {
  if (!node.has("direction")) invalid_model("the required attribute \"direction\" is missing");
  const Op op = node.choice<Op>("direction", {{"LEFT", Op::shift_left}, {"RIGHT", Op::shift_right}});
  return [op](const Inputs& in) { return apply(op, in[0], in[1]); };
}

Lowering read_bitcast(Node& node) {
  return [type = element_type(node.integer("to"))](const Inputs& in) { return bitcast(in[0], type); };
}

// Numbers of `count` digits, which lie along the last axis with the lowest first. All values are int64.
struct Numerals {
  int64_t radix;
  int64_t count;

  Value places(Builder& builder) const {
    return apply(Op::power, static_cast<double>(radix), counting(builder, count, DType::int64));
  }
  Value to_digits(Value numbers) const {
    Dims shape = numbers.shape();
    shape.back() = checked_multiply(shape.back(), count);
    return reshape(
        apply(Op::remainder, unsqueeze(numbers, {-1}) / places(numbers.builder()), static_cast<double>(radix)), shape);
  }
  // Zeros fill the last number up.
  Value from_digits(Value digits) const {
    const Dims none = Dims::filled(digits.rank(), 0);
    Dims missing = none;
    missing.back() = ceil_div(digits.size(-1), count) * count - digits.size(-1);
    const Value groups = windows(pad(digits, none, missing, 0.0), -1, count, count);
    return squeeze(reduce(groups * places(digits.builder()), Reduction::sum, {-1}), {-1});
  }
};

// Codes are the digits of groups, whose bits follow each other in words.
struct Packing {
  explicit Packing(Node& node) : axis(node.integer("axis", -1)) {
    if (node.has("bits")) {
      const int64_t bits = node.integer("bits");
      if (bits < 1 || bits > 8) invalid_model("bits ", bits, " is not in 1..8");
      codes = {int64_t{1} << bits, 1};
    } else {
      codes = {node.integer("radix"), node.integer("group_size")};
    }
    if (codes.radix < 2 || codes.radix > 256 || codes.count < 1)
      invalid_model("the radix is not in 2..256, or the groups are empty");
    int64_t values = 1;
    for (int64_t i = 0; i < codes.count; ++i) values = checked_multiply(values, codes.radix);
    group_bits = {2, static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(values - 1)))};
  }

  static Numerals word_bits(DType type) {
    if (type != DType::uint8 && type != DType::uint32) invalid_model("words are uint8 or uint32, not ", type);
    return {2, 8 * size_of(type)};
  }
  Value lines_of(Value x) const { return cast(move_axis(x, axis, -1), DType::int64); }

  int64_t axis;
  Numerals codes{};
  Numerals group_bits{};
};

Lowering pack(Node& node) {
  return [packing = Packing(node), type = element_type(node.integer("output_type", 2))](const Inputs& in) {
    const Value bits = packing.group_bits.to_digits(packing.codes.from_digits(packing.lines_of(in[0])));
    return move_axis(cast(Packing::word_bits(type).from_digits(bits), type), -1, packing.axis);
  };
}

Lowering unpack(Node& node) {
  return [packing = Packing(node)](const Inputs& in) {
    const Value bits = Packing::word_bits(in[0].type()).to_digits(packing.lines_of(in[0]));
    const Value codes = packing.codes.to_digits(packing.group_bits.from_digits(bits));
    return move_axis(cast(slice(codes, -1, 0, read_integer(in[1])), DType::uint8), -1, packing.axis);
  };
}

}  // namespace

Operators bit_operators() {
  return {
      {"BitCast", 1, 1, read_bitcast},
      {"BitShift", 2, 2, shift},
      {"BitwiseAnd", Op::bit_and},
      {"BitwiseNot", [](Value x) { return apply(Op::bit_xor, x, -1.0); }},
      {"BitwiseOr", Op::bit_or},
      {"BitwiseXor", Op::bit_xor},
      {"Pack", 1, 1, pack},
      {"Unpack", 2, 2, unpack},
  };
}

}  // namespace tercel::onnx

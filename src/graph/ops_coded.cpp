#include "graph/ops_coded.hpp"

#include <array>
#include <cmath>

#include "base/error.hpp"
#include "tensor/element.hpp"

namespace tercel {
namespace {

// A sign, an exponent and a fraction, from the highest bit down.
struct FloatFormat {
  int bits;
  int fraction_bits;
  int bias;
  // The codes of these three values. A format without infinity gives NaN in its place, and one without either, 0.
  int largest;
  int infinity;
  int nan;

  int sign() const { return 1 << (bits - 1); }

  float value(int code) const {
    const int magnitude = code & (sign() - 1);
    if (code == sign() && nan == sign()) return NAN;
    const int exponent = magnitude >> fraction_bits;
    const int steps = magnitude - (std::max(exponent - 1, 0) << fraction_bits);
    const float finite = std::ldexp(static_cast<float>(steps), std::max(exponent, 1) - bias - fraction_bits);
    const float size = magnitude <= largest ? finite : magnitude == infinity && infinity != nan ? INFINITY : NAN;
    return (code & sign()) != 0 ? -size : size;
  }
};

FloatFormat format_of(DType type) {
  switch (type) {
    case DType::bfloat16: return {16, 7, 127, 0x7F7F, 0x7F80, 0x7FC0};
    case DType::float8_e4m3fn: return {8, 3, 7, 0x7E, 0x7F, 0x7F};
    case DType::float8_e4m3fnuz: return {8, 3, 8, 0x7F, 0x80, 0x80};
    case DType::float8_e5m2: return {8, 2, 15, 0x7B, 0x7C, 0x7E};
    case DType::float8_e5m2fnuz: return {8, 2, 16, 0x7F, 0x80, 0x80};
    case DType::float6_e2m3fn: return {6, 3, 1, 0x1F, 0, 0};
    case DType::float6_e3m2fn: return {6, 2, 3, 0x1F, 0, 0};
    default: return {4, 1, 1, 7, 0, 0};
  }
}

constexpr int float32_fraction_bits = 23;
constexpr int float32_bias = 127;
constexpr int float32_infinity = 0x7F800000;

Value magnitude_bits(Value x) { return apply(Op::bit_and, bitcast(x, DType::int32), INT32_MAX); }

// The int32 code of float32 x.
Value float_code(Value x, const FloatFormat& format, bool saturates) {
  const int dropped = float32_fraction_bits - format.fraction_bits;
  const Value bits = magnitude_bits(x);
  const Value is_odd = apply(Op::bit_and, apply(Op::shift_right, bits, dropped), 1);
  Value code = apply(Op::shift_right, bits + is_odd + ((1 << (dropped - 1)) - 1), dropped);
  if (format.bias != float32_bias) {
    const Value steps = apply(Op::abs, x) * std::ldexp(1.0, format.bias - 1 + format.fraction_bits);
    code = select(less(steps, 1 << format.fraction_bits), cast(apply(Op::round, steps), DType::int32),
                  code - ((float32_bias - format.bias) << format.fraction_bits));
    code = min(code, saturates || format.infinity == 0 ? format.largest : format.infinity);
  }
  code = select(less(float32_infinity, bits), format.nan, code);
  Value is_negative = less(bitcast(x, DType::int32), 0);
  if (format.nan == format.sign()) is_negative = min(is_negative, less(0, code));
  return select(is_negative, apply(Op::bit_or, code, format.sign()), code);
}

Value from_code(Value code, DType type) { return same_bytes(cast(code, storage_type(type)), type); }

}  // namespace

int bits_of(DType type) {
  if (type >= DType::int4) return type >= DType::int2 ? 2 : 4;
  return type >= DType::float6_e2m3fn ? format_of(type).bits : 8 * static_cast<int>(size_of(type));
}

void expect_computable(Value x) {
  if (is_coded(x.type())) unsupported(x.type(), " only stores numbers; cast it to compute with them");
}

Value decode(Value x) {
  const DType type = x.type();
  if (!is_coded(type)) return x;
  if (type >= DType::int4) {
    const Value bytes = same_bytes(x, type == DType::int4 || type == DType::int2 ? DType::int8 : DType::uint8);
    return apply(Op::shift_right, apply(Op::shift_left, bytes, 8 - bits_of(type)), 8 - bits_of(type));
  }
  const Value codes = same_bytes(x, storage_type(type));
  if (type == DType::bfloat16) return bitcast(apply(Op::shift_left, cast(codes, DType::uint32), 16), DType::float32);
  std::array<float, 256> values{};
  for (int code = 0; code < 256; ++code) {
    values[code] = type != DType::float8_e8m0fnu ? format_of(type).value(code)
                   : code < 255                  ? std::ldexp(1.0F, code - float32_bias)
                                                 : NAN;
  }
  Builder& builder = x.builder();
  const Value table =
      builder.constant(builder.constants().literal(DType::float32, {256}, std::as_bytes(std::span(values))));
  return builder.add(Lookup{}, DType::float32, x.shape(), std::array{codes, table});
}

Value encode(Value x, DType type, bool saturates) {
  if (type >= DType::int4) {
    x = decode(x);
    const Value whole = cast(x, DType::int64);
    const Value code = apply(Op::bit_and, whole, (1 << bits_of(type)) - 1);
    if (!is_float(x.type())) return from_code(code, type);
    return from_code(select(equal(cast(from_code(code, type), DType::int64), whole), code, 0), type);
  }
  if (type == DType::float8_e8m0fnu) return encode_exponent(x, Rounding::up, saturates);
  return from_code(float_code(cast(x, DType::float32), format_of(type), saturates), type);
}

Value encode_exponent(Value x, Rounding rounding, bool saturates) {
  constexpr int unit = 1 << float32_fraction_bits;
  constexpr int half = unit / 2;
  constexpr int nan = 255;
  const Value bits = magnitude_bits(cast(x, DType::float32));
  const int carry = rounding == Rounding::up ? unit - 1 : rounding == Rounding::nearest ? half : 0;
  // The least value, 2^-127, is half a unit.
  Value code = select(less_equal(bits, half), 0, apply(Op::shift_right, bits + carry, float32_fraction_bits));
  code = saturates ? min(code, nan - 1) : select(less(bits, half), nan, code);
  return from_code(select(less(float32_infinity, bits), nan, code), DType::float8_e8m0fnu);
}

}  // namespace tercel

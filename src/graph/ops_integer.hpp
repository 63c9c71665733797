// The primitives' integer forms, from which ops_quantized.hpp is built.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "graph/ops.hpp"
#include "tensor/element.hpp"

namespace tercel {

// The number in a constant of one element, if a double holds it exactly.
std::optional<double> as_literal(Value x);
// Throws unless each is float32, or none.
void expect_float32(std::initializer_list<Value> values);
// `list`, which may be a single element, as [count]. A constant one is not left as a view.
Value as_list(Value list, int64_t count);
// Op::quantize.
Value round_to(DType type, Value steps, Operand zero);

// How many elements of x went into each of `reduced`.
inline double terms_of(Value reduced, Value x) {
  const int64_t terms = x.count() / std::max<int64_t>(reduced.count(), 1);
  return static_cast<double>(terms);
}
// The float32 mean of 8 or 16-bit integers, rounded as a Pool's is.
Value narrow_mean(Value x, const Dims& axes);

// x with the padding of `window` filled in, which then has none.
Value take_padding(Value x, std::span<WindowAxis> window, Value fill);

// Of the bias, and of the unscaled result, of a product whose left operand has `type`.
constexpr DType sum_type(DType type) {
  return is_float(type) ? type : type == DType::int16 ? DType::int64 : DType::int32;
}

// The rest of a Dot's or a Depthwise's operands; see IntegerSum. Each Value is one for each output, or none.
struct Summing {
  Value bias;
  Value scales;  // may be a single element
  int32_t image_zero = 0;
  int32_t weight_zero = 0;
};

// As in ops.hpp, for operands whose types the caller has checked.
Value convolve(Value x, Value weights, const Summing& summing, std::span<const WindowAxis> window, int64_t groups);
Value convolve_transposed(Value x, Value weights, const Summing& summing, std::span<const WindowAxis> window,
                          int64_t groups);
Value matmul(Value a, Value b, const Summing& summing);

}  // namespace tercel

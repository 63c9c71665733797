// Arithmetic that more than one format names. The passes recognise activations in the forms written here.
#pragma once

#include <cstdint>
#include <span>

#include "graph/ops.hpp"

namespace tercel {

// Floats of 16 bits or fewer as float32; any other type stays. A float16 that was narrowed from float32 comes back as
// it was, so that a chain of operators rounds only at its end.
Value widened(Value x);

inline Value abs(Value x) { return apply(Op::abs, x); }
inline Value exp(Value x) { return apply(Op::exp, x); }
inline Value log(Value x) { return apply(Op::log, x); }
inline Value sqrt(Value x) { return apply(Op::sqrt, x); }
inline Value tanh(Value x) { return apply(Op::tanh, x); }
inline Value square(Value x) { return x * x; }
inline Value greater(Value a, Value b) { return less(b, a); }
inline Value greater_equal(Value a, Value b) { return less_equal(b, a); }
inline Value not_equal(Value a, Value b) { return logical_not(equal(a, b)); }
inline Value is_nan(Value x) { return not_equal(x, x); }
// These three keep their precision near 0.
Value log1p(Value x);
Value expm1(Value x);
Value atan(Value x);
Value atan2(Value y, Value x);
// Whether the sign bit of a float32 or a float64 is set.
Value sign_bit(Value x);
// The remainder with the sign of the divisor.
Value floor_mod(Value a, Value b);
// `op` over one or more values, from left to right.
Value accumulate(Op op, std::span<const Value> values);

inline Value relu(Value x) { return max(x, 0.0); }
inline Value relu6(Value x) { return clamp(x, 0.0, 6.0); }
inline Value relu_n1_to_1(Value x) { return clamp(x, -1.0, 1.0); }
inline Value hard_sigmoid(Value x, double slope, double offset) { return clamp(x * slope + offset, 0.0, 1.0); }
inline Value hard_swish(Value x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }
inline Value elu(Value x, double alpha) { return select(less(x, 0.0), (exp(x) - 1.0) * alpha, x); }
inline Value thresholded_relu(Value x, double alpha) { return select(less(alpha, x), x, 0.0); }
inline Value softplus(Value x) { return relu(x) + log(exp(-abs(x)) + 1.0); }
inline Value softsign(Value x) { return x / (abs(x) + 1.0); }
inline Value swish(Value x, double alpha = 1) { return x * apply(Op::sigmoid, alpha == 1 ? x : x * alpha); }
Value gelu(Value x, bool through_tanh);

// The matrix product, plus a bias for each column if there is one.
Value affine(Value x, Value weights, Value bias);
// As `matmul`, for any type. Only float32 is fast.
Value any_matmul(Value a, Value b);
// Each element combined with all before it along `axis`, by an associative function.
Value running(Value x, int64_t axis, Value (*combine)(Value, Value));
// An exclusive sum leaves out each element's own term. With Op::multiply, it is the product.
Value cumulative_sum(Value x, int64_t axis, bool is_exclusive, bool is_reversed, Op op = Op::add);
Value log_softmax(Value x, int64_t axis);
// x / (bias + alpha * s) ^ beta, where s sums the squares of `size` neighbours along `axis`.
Value local_response(Value x, int64_t axis, int64_t size, double bias, double alpha, double beta);

}  // namespace tercel

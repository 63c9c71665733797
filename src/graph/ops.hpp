// The mathematics in which importers write operators. Each function checks its operands and throws an Error that names
// their shapes. Negative axes count from the end.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/builder.hpp"

namespace tercel {

// ---- Elementwise (ops_elementwise.cpp). Operands have one type, and broadcast as in NumPy.

// A value, or a number that takes the type of the values beside it.
struct Operand {
  Operand(Value value) : value(value) {}  // NOLINT(google-explicit-constructor): so that formulas read as such
  Operand(double number) : number(number), is_number(true) {}  // NOLINT(google-explicit-constructor)
  Value value;
  double number = 0;
  bool is_number = false;
};

Value apply(Op op, Value x);
Value apply(Op op, Operand a, Operand b);
Value select(Value condition, Operand if_true, Operand if_false);
Value cast(Value x, DType type);
Value bitcast(Value x, DType type);
Dims broadcast_shapes(const Dims& a, const Dims& b);

inline Value operator-(Value x) { return apply(Op::negate, x); }
inline Value operator+(Operand a, Operand b) { return apply(Op::add, a, b); }
inline Value operator-(Operand a, Operand b) { return apply(Op::subtract, a, b); }
inline Value operator*(Operand a, Operand b) { return apply(Op::multiply, a, b); }
inline Value operator/(Operand a, Operand b) { return apply(Op::divide, a, b); }
inline Value min(Operand a, Operand b) { return apply(Op::min, a, b); }
inline Value max(Operand a, Operand b) { return apply(Op::max, a, b); }
inline Value clamp(Value x, Operand low, Operand high) { return min(max(x, low), high); }
inline Value equal(Operand a, Operand b) { return apply(Op::equal, a, b); }
inline Value less(Operand a, Operand b) { return apply(Op::less, a, b); }
inline Value less_equal(Operand a, Operand b) { return apply(Op::less_equal, a, b); }
inline Value logical_not(Value x) { return equal(x, 0.0); }

// ---- Moving elements (ops_shape.cpp). Most of these give views, and cost nothing.

// In 0 .. rank - 1.
int normal_axis(int64_t axis, int rank);
// One size may be -1.
Value reshape(Value x, Dims shape);
// Axis i of the result is axis `order[i]`.
Value transpose(Value x, const Dims& order);
Value move_axis(Value x, int64_t from, int64_t to);
Value broadcast(Value x, const Dims& shape);
// `count` elements along `axis`, from `start` and `step` apart. All must be in range; the step may be negative.
Value slice(Value x, int64_t axis, int64_t start, int64_t count, int64_t step = 1);
Value concat(std::span<const Value> pieces, int64_t axis);

enum class Border : uint8_t {
  edge,       // a a | a b c
  reflect,    // c b | a b c
  symmetric,  // b a | a b c
  wrap,       // b c | a b c
};

// Negative amounts crop. `fill` is a single element.
Value pad(Value x, const Dims& before, const Dims& after, Operand fill);
Value pad(Value x, const Dims& before, const Dims& after, Border border);
// As NumPy's `take`.
Value gather(Value x, Value indices, int64_t axis);
// As `Scatter` describes it.
Value scatter(Value x, Value indices, Value updates, Op combine = Op::input);
// int64 [count, rank]. The plan ends here unless x is constant.
Value non_zero(Value x);

// ---- Along axes (ops_reduce.cpp). Reduced axes stay, with size 1.

// A sum of 8 or 16-bit integers is float32.
Value reduce(Value x, Reduction kind, const Dims& axes);
Value arg_extreme(Value x, int64_t axis, bool largest, bool last_of_equals = false);
Value softmax(Value x, int64_t axis);
Value running_sum(Value x, int64_t axis);
// The int64 positions along `axis` of the first `count` elements, in the order that `Sort` describes.
Value sorted_positions(Value x, int64_t axis, int64_t count, bool descending);
// Non-maximum suppression: int64 [limit], as `Suppress` describes it.
Value suppress(Value boxes, Value scores, const Suppress& rule, int64_t limit);

// ---- Windows and products (ops_window.cpp). x is [batch, spatial axes..., channels], with one WindowAxis for each of
// its one or two spatial axes. Pooling or interpolating 8 or 16-bit integers gives float32.

// weights: [outputs, window..., channels / groups], which also give the window's size; bias: [outputs], or none.
Value convolve(Value x, Value weights, Value bias, std::span<const WindowAxis> window, int64_t groups = 1);
// The gradient of `convolve`, with weights and bias shaped as there: input i adds to output i * stride + tap *
// dilation. `before` and `after` crop that result, or extend it where they are negative.
Value convolve_transposed(Value x, Value weights, Value bias, std::span<const WindowAxis> window, int64_t groups = 1);
// With `round_up`, a last window may hang over the padding's end, so long as it starts before the input's.
Value pool(Value x, Pooling kind, std::span<const WindowAxis> window, bool round_up = false);
// x is [batch, height, width, channels].
Value resize(Value x, Resampling rows, Resampling columns);
// As NumPy's `matmul`.
Value matmul(Value a, Value b);

// ---- Sequences (ops_sequence.cpp), each as its primitive describes it.

// Over `axis` and all later axes. `scale` and `shift` may be none, and otherwise broadcast against those axes.
Value normalize(Value x, int64_t axis, Value scale, Value shift, const Normalize& rule);
// `bias` may be none, and otherwise broadcasts against [batch, heads, rows, count].
Value attend(Value queries, Value keys, Value values, Value bias, const Attention& rule);
// `last_input` is a GRU's bias, an LSTM's c, or none.
Value recur(Value gates, Value weights, Value h, Value last_input, const Recurrent& rule);

}  // namespace tercel

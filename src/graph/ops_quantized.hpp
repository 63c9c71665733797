// The mathematics of quantized values, which all importers share. Every result is made of exact sums and of single
// float32 operations, so it has the same bits on every backend. Shapes and windows are as in ops.hpp.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <span>

#include "graph/ops.hpp"

namespace tercel {

// The integer q stands for (q - zero) * scale. Either may be a run-time value, and both broadcast against the integers.
struct Grid {
  Value scale;  // float32
  Value zero;   // of the integers' type
};

struct Quantized {
  Value integers;
  Grid grid;
};

// What a result becomes: it is clamped to these real numbers, and rounded onto the grid. Without a grid it is float32.
struct Target {
  Grid grid;
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

// Throws unless it is positive and finite.
void check_scale(double scale);
// The grid of integers of `type` and `shape`. `scale` and `zero` are each a single element or a list along `axis`; a
// missing `zero` is 0. Throws if they do not fit, or if a constant scale is not positive and finite.
Grid make_grid(Value scale, Value zero, DType type, const Dims& shape, int64_t axis = 0);
// Whether one scale and one zero point serve all elements.
bool is_per_tensor(const Grid& grid);
// Whether the two are known to be equal before the model runs.
bool is_same_grid(const Grid& a, const Grid& b);

// ---- Elementwise (ops_quantized.cpp). Any other function of x is `quantize(function(dequantize(x)), target)`.

Value dequantize(const Quantized& x);
Value quantize(Value x, const Target& target);
// For x that is already in steps of the target's scale, counted from its zero point.
Value quantize_steps(Value x, const Target& target);
// `scale` in steps of the target's.
Value in_steps(Value scale, const Target& target);
// `function` of integers of 8 or 16 bits, through a table on the host: a device's own exp or tanh could round
// otherwise.
Value tabulate(Value integers, const std::function<Value(Value)>& function);
// The integers themselves where nothing changes.
Value requantize(const Quantized& x, const Target& target);
// Onto the uint8 grid that spans zero and all of float32 `x`; or each part of it, if only some `axes` are spanned.
Quantized quantize_dynamically(Value x, const Dims& axes);
Value add(const Quantized& a, const Quantized& b, const Target& target);
Value subtract(const Quantized& a, const Quantized& b, const Target& target);
Value multiply(const Quantized& a, const Quantized& b, const Target& target);
Value concat(std::span<const Quantized> pieces, int64_t axis, const Target& target);

// ---- Over several elements (ops_quantized.cpp). x has 8 or 16 bits, and its grid is per tensor.

Value pool(const Quantized& x, Pooling kind, std::span<const WindowAxis> window, bool round_up, const Target& target);
Value resize(const Quantized& x, Resampling rows, Resampling columns, const Target& target);
Value reduce(const Quantized& x, Reduction kind, const Dims& axes, const Target& target);
// Of beta * x.
Value softmax(const Quantized& x, int64_t axis, double beta, const Target& target);

// ---- Products (ops_quantized_product.cpp). The left operand is uint8, int8 or int16, and the right one uint8 or int8.
// Their grids may vary along any axis that is not summed over, except for an image's rows and columns. `bias` is none,
// float32, or integers in steps of the product of the two scales. If the grids have no scales, the result is the int32
// sum.

Value convolve(const Quantized& x, const Quantized& weights, Value bias, std::span<const WindowAxis> window,
               int64_t groups, const Target& target);
Value convolve_transposed(const Quantized& x, const Quantized& weights, Value bias, std::span<const WindowAxis> window,
                          int64_t groups, const Target& target);
// `bias` is [columns of b]. Both operands may also be int16.
Value matmul(const Quantized& a, const Quantized& b, Value bias, const Target& target);

}  // namespace tercel

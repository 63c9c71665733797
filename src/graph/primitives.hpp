// The primitives onto which every operator of every format lowers. Images are [batch, height, width, channels].
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "graph/expression.hpp"
#include "tensor/strided.hpp"

namespace tercel {

class Constant;

// The graph's input number `index`.
struct Input {
  int index = 0;
  bool operator==(const Input&) const = default;
};

struct Known {
  std::shared_ptr<const Constant> constant;
  bool operator==(const Known&) const = default;
};

// (x): the elements of dense x that `layout` picks. x is never itself a View.
struct View {
  Strided layout;
  bool operator==(const View&) const = default;
};

// (x): the same elements, in memory of their own.
struct Copy {
  bool operator==(const Copy&) const = default;
};

// (inputs...): nothing but the node's expression. Each input has the result's rank.
struct Map {
  bool operator==(const Map&) const = default;
};

// How a window moves along one axis. Tap t of output o lies at p = o * stride + t * dilation - before, and reads input
// p / spread if that is whole and in range. A spread above 1 makes a transposed convolution.
struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
  int64_t spread = 1;

  int64_t reach() const { return (size - 1) * dilation + 1; }
  bool operator==(const WindowAxis&) const = default;
};

// Rows, then columns.
using Window = std::array<WindowAxis, 2>;

// A Dot or a Depthwise may work on integers: an image of uint8, int8 or int16, and weights of uint8 or int8. It then
// takes the exact sum of its bias and of (pixel - image_zero) * (weight - weight_zero) over the taps inside the image.
// That is an int32, as the bias is, and wraps like one; for an int16 image both are int64. If it `is_scaled`, by a
// fourth input of float32 [outputs], the result is instead the float32 nearest to the sum, times the scale.
struct IntegerSum {
  int32_t image_zero = 0;
  int32_t weight_zero = 0;
  bool is_scaled = false;
  bool operator==(const IntegerSum&) const = default;
};

// (image, weights [1 or batch, outputs, rows, columns, channels / groups], bias [outputs]): convolution and matrix
// product. Taps outside the image read zero. Of float64 there is only the matrix product, which is `Dot{}`.
struct Dot {
  Window window;
  int64_t groups = 1;
  IntegerSum integer;
  bool operator==(const Dot&) const = default;
};

// (image, weights [rows, columns, channels], bias [channels]), with a spread of 1.
struct Depthwise {
  Window window;
  IntegerSum integer;
  bool operator==(const Depthwise&) const = default;
};

enum class Pooling : uint8_t {
  max,
  average,         // over the taps inside the image
  padded_average,  // over the taps inside the image and its `before` and `after`
};

// (image), with a spread of 1. The result is float32 for an image of 8 or 16 bits too, whose average is its exact sum,
// as a float32, times the float32 1 / taps.
struct Pool {
  Window window;
  Pooling kind = Pooling::max;
  bool operator==(const Pool&) const = default;
};

// Output o is the sum over t < taps of weights[o * taps + t] * input[first[o] + t]. With one tap, the weights are 1.
struct Resampling {
  int64_t taps = 1;
  std::vector<int32_t> first;
  std::vector<float> weights;
  bool operator==(const Resampling&) const = default;
};

// (image): each row is resampled, and then each column. The result is float32 for an image of 8 or 16 bits too; then
// every product and every sum is rounded to float32, in the order of the taps. With single taps any type stays as it
// is.
struct Resize {
  Resampling rows;
  Resampling columns;
  bool operator==(const Resize&) const = default;
};

enum class Reduction : uint8_t { sum, mean, product, min, max };

// (x): axes `first` up to, but without, `last` shrink to size 1. Over no elements, the result is the reduction's
// identity.
// A sum of 8 or 16-bit integers is exact, and its result the nearest float32.
struct Reduce {
  Reduction kind = Reduction::sum;
  int first = 0;
  int last = 0;
  bool operator==(const Reduce&) const = default;
};

// (x): the int64 index of the extreme along `axis`, which shrinks to size 1.
struct ArgExtreme {
  int axis = 0;
  bool largest = true;
  bool last_of_equals = false;
  bool operator==(const ArgExtreme&) const = default;
};

// (x): exp(x) over its sum along `axis`.
struct Softmax {
  int axis = 0;
  bool operator==(const Softmax&) const = default;
};

// (x, scalar): x at `before`, in a larger array of the scalar.
struct Pad {
  Dims before;
  bool operator==(const Pad&) const = default;
};

// (pieces...)
struct Concat {
  int axis = 0;
  bool operator==(const Concat&) const = default;
};

// (x, int64 indices): the indices' axes take the place of `axis`. Negative ones count from the end; one out of range is
// an error.
struct Gather {
  int axis = 0;
  // Whether the indices instead have the result's shape, and each picks one element from its own line along `axis`.
  bool by_element = false;
  bool operator==(const Gather&) const = default;
};

// (x of 8 bits, table [256]): the table's entry at each element's bits.
struct Lookup {
  bool operator==(const Lookup&) const = default;
};

// (boolean x): int64 [count, rank], the coordinates of the true elements in order.
struct NonZero {
  bool operator==(const NonZero&) const = default;
};

// (float32 boxes [4, count], as top, left, bottom and right; float32 scores [classes, count]): int64 positions among
// the scores, as many as the result has room for, and then -1. The best score is taken first, and the first of equals.
// A box is passed over if its intersection with one already taken for its class exceeds `overlap` times their union.
struct Suppress {
  float overlap = 0;
  float least_score = 0;
  int64_t most_per_class = 0;
  bool operator==(const Suppress&) const = default;
};

// (x [rows, ...], int64 indices [count], updates [count, ...]): x, with update i going into the row that index i names,
// in order. Indices are as for Gather.
struct Scatter {
  // `add`, `multiply`, `min` or `max` of the row and the update; `input` for the update alone.
  Op combine = Op::input;
  bool operator==(const Scatter&) const = default;
};

// (x): the sum of each element and all before it along `axis`.
struct RunningSum {
  int axis = 0;
  bool operator==(const RunningSum&) const = default;
};

// (x): the int64 positions that put each line along the last axis in order, as many as the result has room for. NaN
// counts as the largest value, and equals keep their order.
struct Sort {
  bool descending = false;
  bool operator==(const Sort&) const = default;
};

// (int64 key [1]): float32 spread evenly between 0 and 1, and never either. The key decides every bit.
struct Random {
  bool operator==(const Random&) const = default;
};

// (float32 x, scale [length], shift [length]): each line of x along its last axis, less its mean if it `centres`, over
// the root of `epsilon` plus its mean square, times scale, plus shift. These are layer norm and RMS norm.
struct Normalize {
  float epsilon = 0;
  bool centres = true;
  bool operator==(const Normalize&) const = default;
};

// (float32 queries [batch, rows, heads, depth], keys [batch, count, groups, depth], values [batch, count, groups,
// width], and perhaps bias [batch or 1, heads or 1, rows or 1, count]): [batch, rows, heads, width]. Each row is the
// values' sum, weighted by the softmax of scale * (query . key) + bias. Neighbouring heads share a group.
struct Attention {
  float scale = 1;
  // Row i sees only the keys up to number i + horizon. It is not negative.
  int64_t horizon = std::numeric_limits<int32_t>::max();
  // Whether a row whose softmax is NaN, as when every score is minus infinity, gives zeros.
  bool zeroes_nan = false;
  bool operator==(const Attention&) const = default;
};

// With x for a step's gates, r = h * weights for the last step's output h, and s for the sigmoid:
enum class Cell : uint8_t {
  plain,  // one gate: h = tanh(x + r)
  gru,    // gates z, q, n: h = n + s(xz + rz) * (h - n), where n = tanh(xn + s(xq + rq) * (rn + bias))
  lstm,   // gates i, f, g, o: c = clamp(s(xf + rf) * c + s(xi + ri) * tanh(xg + rg)); h = s(xo + ro) * tanh(c)
};

constexpr int64_t gate_count(Cell cell) { return cell == Cell::plain ? 1 : cell == Cell::gru ? 3 : 4; }

// (float32 gates [steps, batch, gates * units], constant weights [units, gates * units], h [batch, units], and then for
// a GRU its bias [units] and for an LSTM c [batch, units]): h after each step, as [steps, batch, units]. An LSTM's
// result has one step more, which holds the last c.
struct Recurrent {
  Cell cell = Cell::lstm;
  // The bound of the clamp on c.
  float limit = std::numeric_limits<float>::infinity();
  bool operator==(const Recurrent&) const = default;
};

// (inputs...): whatever a function on the host writes, such as a user's kernel. It gets dense arrays.
struct Custom {
  using Function = std::function<void(std::span<const Array> inputs, const Array& output)>;
  std::shared_ptr<const Function> function;
  bool operator==(const Custom&) const = default;
};

using Primitive = std::variant<Input, Known, View, Copy, Map, Dot, Depthwise, Pool, Resize, Reduce, ArgExtreme, Softmax,
                               Pad, Concat, Gather, Lookup, NonZero, Suppress, Scatter, RunningSum, Random, Normalize,
                               Attention, Recurrent, Sort, Custom>;

}  // namespace tercel

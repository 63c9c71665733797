#include "graph/ops_volume.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"

namespace tercel {
namespace {

// x with its first two axes as one.
Value as_planes(Value x) {
  Dims shape = x.shape().slice(1, x.rank());
  shape[0] *= x.size(0);
  return reshape(x, shape);
}

Value from_planes(Value planes, int64_t batch, int64_t depth) {
  Dims shape = planes.shape();
  shape[0] = depth;
  shape.insert(0, batch);
  return reshape(planes, shape);
}

Value pad_depth(Value x, int64_t before, int64_t after) {
  Dims front = Dims::filled(x.rank(), 0);
  Dims back = front;
  front[1] = before;
  back[1] = after;
  return pad(x, front, back, 0.0);
}

// With `spread` - 1 planes of zeros after each plane.
Value spread_out(Value x, int64_t spread) {
  const Value apart = pad_depth(from_planes(as_planes(x), x.size(0) * x.size(1), 1), 0, spread - 1);
  return from_planes(as_planes(apart), x.size(0), checked_multiply(x.size(1), spread));
}

void check_rank(Value x, std::span<const WindowAxis> window) {
  if (x.rank() != std::ssize(window) + 2)
    invalid_model("a window of ", window.size(), " axes does not fit ", x.shape());
}

}  // namespace

// Each tap in depth is a convolution of its own, which adds to those before it.
Value convolve_volume(Value x, Value weights, Value bias, std::span<const WindowAxis> window, int64_t groups,
                      bool is_transposed) {
  constexpr int64_t most_taps = 1024;
  check_rank(x, window);
  check_rank(weights, window);
  WindowAxis axis = window[0];
  axis.size = weights.size(1);
  if (std::min({axis.size, axis.stride, axis.dilation}) < 1) invalid_model("the window is empty, or does not move");
  if (weights.shape().slice(1, weights.rank() - 3).count() > most_taps) {
    unsupported("the weights ", weights.shape(), " are more than ", most_taps, " planes deep");
  }
  if (is_transposed) {
    x = pad_depth(spread_out(x, axis.stride), axis.reach() - 1 - axis.before, axis.reach() - axis.stride - axis.after);
    weights = slice(weights, 1, axis.size - 1, axis.size, -1);
    axis.stride = 1;
  } else {
    x = pad_depth(x, axis.before, axis.after);
  }
  const int64_t depth = floor_div(x.size(1) - axis.reach(), axis.stride) + 1;
  if (depth < 0) invalid_model("a window that spans ", axis.reach(), " does not fit ", x.shape());
  Value sum;
  for (int64_t tap = 0; tap < axis.size; ++tap) {
    const Value planes = as_planes(slice(x, 1, tap * axis.dilation, depth, axis.stride));
    const Value term = (is_transposed ? convolve_transposed : convolve)(
        planes, as_planes(slice(weights, 1, tap, 1)), sum ? Value() : bias, window.subspan(1), groups);
    sum = sum ? term + sum : term;
  }
  return from_planes(sum, x.size(0), depth);
}

// The window is a box, so its maximum and its average can be taken along one axis after another.
Value pool_volume(Value x, Pooling kind, std::span<const WindowAxis> window, bool round_up) {
  check_rank(x, window);
  const Value planes = pool(as_planes(x), kind, window.subspan(1), round_up);
  const Value lines = reshape(planes, {x.size(0), x.size(1), planes.shape().slice(1, planes.rank()).count()});
  const Value pooled = pool(lines, kind, window.first(1), round_up);
  Dims shape = planes.shape();
  shape[0] = pooled.size(1);
  shape.insert(0, x.size(0));
  return reshape(pooled, shape);
}

}  // namespace tercel

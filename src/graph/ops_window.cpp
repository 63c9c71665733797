#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "base/arithmetic.hpp"
#include "graph/ops_integer.hpp"
#include "graph/ops_volume.hpp"

namespace tercel {
namespace {

// Far above any real window, and low enough that no sum or product of two such numbers overflows.
constexpr int64_t largest_window_number = int64_t{1} << 24;

void check(const WindowAxis& axis) {
  const Dims numbers{axis.size, axis.stride, axis.dilation, axis.before, axis.after};
  const auto too_large = [](int64_t n) { return n > largest_window_number || n < -largest_window_number; };
  if (std::min({axis.size, axis.stride, axis.dilation}) < 1 || std::any_of(numbers.begin(), numbers.end(), too_large)) {
    invalid_model("the window's size, stride, dilation and padding ", numbers, " are out of range");
  }
}

// A single spatial axis becomes the columns of one row.
Window two_axes(Value x, std::span<const WindowAxis> axes) {
  if (axes.empty() || axes.size() > 2) unsupported("this window can have 1 or 2 spatial axes, not ", axes.size());
  if (x.rank() != std::ssize(axes) + 2) invalid_model("a window of ", axes.size(), " axes does not fit ", x.shape());
  const Window window{axes.size() == 2 ? axes[0] : WindowAxis{}, axes.back()};
  for (const WindowAxis& axis : window) check(axis);
  return window;
}

Value with_rows(Value x) { return x.rank() == 4 ? x : reshape(x, {x.size(0), 1, x.size(1), x.size(2)}); }

Value with_rank(Value image, int rank) {
  return rank == 4 ? image : reshape(image, {image.size(0), image.size(2), image.size(3)});
}

Dims output_shape(Value image, const Window& window, int64_t channels, bool round_up = false) {
  Dims shape{image.size(0), 0, 0, channels};
  for (int i = 0; i < 2; ++i) {
    const WindowAxis& axis = window[i];
    const int64_t extent = checked_multiply(image.size(i + 1) - 1, axis.spread) + 1;
    const int64_t room = extent + axis.before + axis.after - axis.reach();
    int64_t count = (round_up ? ceil_div(room, axis.stride) : floor_div(room, axis.stride)) + 1;
    if (round_up && (count - 1) * axis.stride >= extent + axis.before) --count;
    if (count < 0) invalid_model("a window that spans ", axis.reach(), " does not fit the image ", image.shape());
    shape[i + 1] = count;
  }
  return shape;
}

// Adds a Dot or a Depthwise.
template <class P>
Value add_sums(P primitive, const Dims& shape, Value image, Value weights, const Summing& summing) {
  Builder& builder = image.builder();
  const DType type = sum_type(image.type());
  const Value bias = as_list(summing.bias ? summing.bias : builder.scalar(0, type), shape[3]);
  if (bias.type() != type) invalid_model("expected a bias of ", type, ", got ", bias.type());
  const Value scales = summing.scales ? as_list(summing.scales, shape[3]) : Value();
  if (image.count() == 0) return broadcast(scales ? cast(bias, DType::float32) * scales : bias, shape);
  primitive.integer = {summing.image_zero, summing.weight_zero, static_cast<bool>(scales)};
  if (scales) return builder.add(primitive, DType::float32, shape, std::array{image, weights, bias, scales});
  return builder.add(primitive, type, shape, std::array{image, weights, bias});
}

// The window of `axes`, with the size that the weights have.
Window window_of(Value x, Value weights, Value bias, std::span<const WindowAxis> axes, int64_t groups) {
  Window window = two_axes(x, axes);
  if (groups < 1 || weights.rank() != x.rank() || weights.size(0) % groups != 0 ||
      checked_multiply(weights.size(-1), groups) != x.size(-1)) {
    invalid_model("the weights ", weights.shape(), " in ", groups, " groups do not fit the ", x.size(-1),
                  " channels of ", x.shape(), " (both with channels last)");
  }
  if (bias && bias.count() != weights.size(0)) {
    invalid_model("the bias ", bias.shape(), " does not fit ", weights.size(0), " output channels");
  }
  window[0].size = axes.size() == 2 ? weights.size(1) : 1;
  window[1].size = weights.size(-2);
  for (const WindowAxis& axis : window) check(axis);
  return window;
}

Value convolve_image(Value image, Value weights, const Summing& summing, const Window& window, int64_t groups) {
  const int64_t outputs = weights.size(0);
  const Dims shape = output_shape(image, window, outputs);
  if (groups > 1 && groups == image.size(3) && window[0].spread == 1 && window[1].spread == 1) {
    Dims repeated = image.shape();  // a depth multiplier repeats each channel
    repeated.push_back(1);
    image = reshape(image, repeated);
    repeated.back() = outputs / groups;
    image = reshape(broadcast(image, repeated), {repeated[0], repeated[1], repeated[2], outputs});
    weights = move_axis(reshape(weights, {outputs, window[0].size, window[1].size}), 0, 2);
    return add_sums(Depthwise{window}, shape, image, weights, summing);
  }
  weights = reshape(weights, {1, outputs, window[0].size, window[1].size, weights.size(3)});
  return add_sums(Dot{window, groups}, shape, image, weights, summing);
}

void check(const Resampling& table, int64_t size) {
  const auto inside = [&](int64_t first) { return first >= 0 && first + table.taps <= size; };
  if (table.taps < 1 || !std::all_of(table.first.begin(), table.first.end(), inside) ||
      (table.taps > 1 && std::ssize(table.weights) != std::ssize(table.first) * table.taps)) {
    invalid_model("the resampling does not fit an axis of size ", size);
  }
}

}  // namespace

void expect_float32(std::initializer_list<Value> values) {
  for (const Value x : values) {
    if (x && x.type() != DType::float32) unsupported("expected float32, got ", x.type(), x.shape());
  }
}

Value as_list(Value list, int64_t count) {
  list = broadcast(reshape(list, {list.count()}), {count});
  return list.is_constant() ? list.builder().constant(list.builder().as_constant(list)) : list;
}

Value take_padding(Value x, std::span<WindowAxis> window, Value fill) {
  two_axes(x, window);  // throws unless they fit
  Dims before = Dims::filled(x.rank(), 0);
  Dims after = before;
  for (int i = 0; i < std::ssize(window); ++i) {
    before[i + 1] = std::exchange(window[i].before, 0);
    after[i + 1] = std::exchange(window[i].after, 0);
  }
  return pad(x, before, after, fill);
}

Value convolve(Value x, Value weights, Value bias, std::span<const WindowAxis> window, int64_t groups) {
  expect_float32({x, weights, bias});
  if (window.size() > 2) return convolve_volume(x, weights, bias, window, groups, false);
  return convolve(x, weights, Summing{bias}, window, groups);
}

Value convolve(Value x, Value weights, const Summing& summing, std::span<const WindowAxis> window, int64_t groups) {
  const Window axes = window_of(x, weights, summing.bias, window, groups);
  return with_rank(convolve_image(with_rows(x), with_rows(weights), summing, axes, groups), x.rank());
}

Value convolve_transposed(Value x, Value weights, Value bias, std::span<const WindowAxis> window, int64_t groups) {
  expect_float32({x, weights, bias});
  if (window.size() > 2) return convolve_volume(x, weights, bias, window, groups, true);
  return convolve_transposed(x, weights, Summing{bias}, window, groups);
}

Value convolve_transposed(Value x, Value weights, const Summing& summing, std::span<const WindowAxis> window,
                          int64_t groups) {
  Window axes = window_of(x, weights, summing.bias, window, groups);
  weights = with_rows(weights);
  for (int i = 0; i < 2; ++i) {
    WindowAxis& axis = axes[i];
    axis.spread = std::exchange(axis.stride, 1);
    axis.before = axis.reach() - 1 - axis.before;
    axis.after = axis.reach() - 1 - axis.after;
    weights = slice(weights, i + 1, axis.size - 1, axis.size, -1);
  }
  return with_rank(convolve_image(with_rows(x), weights, summing, axes, groups), x.rank());
}

Value pool(Value x, Pooling kind, std::span<const WindowAxis> window, bool round_up) {
  if (!is_narrow(x.type())) expect_float32({x});
  if (window.size() > 2) return pool_volume(x, kind, window, round_up);
  const Window axes = two_axes(x, window);
  const Value image = with_rows(x);
  const Dims shape = output_shape(image, axes, x.size(-1), round_up);
  const auto is_whole = [&](int i) {
    return axes[i] == WindowAxis{.size = image.size(i + 1), .stride = axes[i].stride} && shape[i + 1] == 1;
  };
  if (is_whole(0) && is_whole(1)) {
    const Dims pixels{1, 2};
    if (kind == Pooling::max) return with_rank(cast(reduce(image, Reduction::max, pixels), DType::float32), x.rank());
    return with_rank(is_narrow(x.type()) ? narrow_mean(image, pixels) : reduce(image, Reduction::mean, pixels),
                     x.rank());
  }
  return with_rank(x.builder().add(Pool{axes, kind}, DType::float32, shape, std::array{image}), x.rank());
}

Value resize(Value x, Resampling rows, Resampling columns) {
  if (x.rank() != 4) invalid_model("only an image can be resized, not ", x.shape());
  const DType type = rows.taps > 1 || columns.taps > 1 ? DType::float32 : x.type();
  if (type != x.type() && !is_narrow(x.type())) expect_float32({x});
  check(rows, x.size(1));
  check(columns, x.size(2));
  const Dims shape{x.size(0), std::ssize(rows.first), std::ssize(columns.first), x.size(3)};
  const auto is_identity = [](const Resampling& table, int64_t size) {
    bool same = std::ssize(table.first) == size;
    for (int64_t i = 0; same && i < size * table.taps; ++i) {
      const bool is_own = table.first[i / table.taps] + i % table.taps == i / table.taps;
      same = table.taps == 1 ? is_own : table.weights[i] == (is_own ? 1.0F : 0.0F);
    }
    return same;
  };
  if (is_identity(rows, x.size(1)) && is_identity(columns, x.size(2))) return cast(x, type);
  if (x.size(1) == 1 && x.size(2) == 1) return broadcast(cast(x, type), shape);
  return x.builder().add(Resize{std::move(rows), std::move(columns)}, type, shape, std::array{x});
}

Value matmul(Value a, Value b) {
  expect_float32({a, b});
  return matmul(a, b, Summing{});
}

Value matmul(Value a, Value b, const Summing& summing) {
  if (a.rank() == 0 || b.rank() == 0 || a.size(-1) != b.size(b.rank() == 1 ? 0 : -2)) {
    invalid_model("cannot multiply the matrices ", a.shape(), " and ", b.shape());
  }
  const Dims b_batches = b.shape().slice(0, std::max(b.rank() - 2, 0));
  const Dims batches = broadcast_shapes(a.shape().slice(0, std::max(a.rank() - 2, 0)), b_batches);
  const int64_t rows = a.rank() > 1 ? a.size(-2) : 1;
  const int64_t depth = a.size(-1);
  const int64_t columns = b.rank() > 1 ? b.size(-1) : 1;
  Dims shape = batches;
  if (a.rank() > 1) shape.push_back(rows);
  if (b.rank() > 1) shape.push_back(columns);

  // With one matrix on the right, the batches on the left are only more rows.
  const int64_t count = b_batches.count() == 1 ? 1 : batches.count();
  const auto batched = [&](Value x, int64_t height, int64_t width) {
    Dims full = batches;
    full.push_back(height);
    full.push_back(width);
    return count == 1 ? x : broadcast(x, full);
  };
  const Value image = reshape(batched(a, rows, depth), {count, count == 1 ? batches.count() * rows : rows, 1, depth});
  const Value weights = move_axis(reshape(batched(b, depth, columns), {count, 1, 1, depth, columns}), 4, 1);
  const Dims product{count, image.size(1), 1, columns};
  return reshape(add_sums(Dot{}, product, image, weights, summing), shape);
}

}  // namespace tercel

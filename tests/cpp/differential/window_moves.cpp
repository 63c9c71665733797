#include <algorithm>
#include <cmath>

#include "differential/quantized_moves.hpp"

namespace tercel::test {
namespace {

using Axes = std::vector<WindowAxis>;

// Bounds the reference's time.
constexpr int64_t most_multiplies = 30'000'000;

int64_t channels_of(Drawing& d, Slot x) { return d.shape(x)[d.channel_axis(x)]; }
int spatial_axis(Drawing& d, int i) { return i + (d.channels_first ? 2 : 1); }
int64_t side_of(Drawing& d, Slot x, int i) { return d.shape(x)[spatial_axis(d, i)]; }

std::string describe(const Axes& axes) {
  std::string words;
  for (const WindowAxis& a : axes) {
    words +=
        text(" {size ", a.size, " stride ", a.stride, " dilation ", a.dilation, " pad ", a.before, ",", a.after, "}");
  }
  return words;
}

// `function` takes an image with its channels last: a Value, or a Quantized and its Target.
template <class Function>
Slot on_either_image(Drawing& d, const std::string& what, Slot x, const Function& function) {
  if (is_quantized(d, x)) return on_quantized_image(d, what, x, function);
  return on_image(d, what, {x}, [=](std::span<const Value> in) { return function(in[0]); });
}

// A square window, padded as "same" or at times as "valid".
Axes usual_window(Drawing& d, Slot x, int64_t size, int64_t stride, bool may_shrink = true) {
  const bool is_valid = may_shrink && d.random.one_in(5);
  const bool leans_to_end = stride > 1 && d.random.one_in(2);
  Axes axes(d.rank(x) - 2, {size, stride, 1, (size - 1) / 2, size / 2});
  for (int i = 0; i < std::ssize(axes); ++i) {
    if (side_of(d, x, i) >= size && (is_valid || leans_to_end)) axes[i].before = is_valid ? 0 : (size - 1) / 4;
    if (side_of(d, x, i) >= size && is_valid) axes[i].after = 0;
  }
  return axes;
}

Axes odd_window(Drawing& d, Slot x) {
  Axes axes(d.rank(x) - 2);
  for (int i = 0; i < std::ssize(axes); ++i) {
    WindowAxis& axis = axes[i];
    axis = {d.random.pick({1, 2, 3, 3, 4, 5, 7}), d.random.pick({1, 1, 2, 3}), d.random.pick({1, 1, 1, 2, 3})};
    axis.before = d.random.between(0, axis.reach() - 1);
    axis.after = std::max(d.random.between(0, axis.reach() - 1), axis.reach() - axis.before - side_of(d, x, i));
  }
  return axes;
}

// Turns the window's padding into an operation of its own. Only zeros may fold back into a convolution.
Slot padded_first(Drawing& d, Slot x, Axes& axes) {
  Dims before = Dims::filled(d.rank(x), 0);
  Dims after = before;
  for (int i = 0; i < std::ssize(axes); ++i) {
    before[spatial_axis(d, i)] = std::exchange(axes[i].before, 0);
    after[spatial_axis(d, i)] = std::exchange(axes[i].after, 0);
  }
  double fill = d.random.one_in(4) ? 0.5 : 0;
  if (is_quantized(d, x)) fill = fill == 0 ? coding_of(d, x).zero : 1;
  const Slot padded = d.sketch.call(
      text("pad ", before, after, " with ", fill), [=](Value v) { return pad(v, before, after, fill); }, x);
  if (is_quantized(d, x)) d.codings[padded] = coding_of(d, x);
  return padded;
}

Slot convolved(Drawing& d, Slot x, int64_t outputs, Axes axes, int64_t groups = 1, bool is_transposed = false) {
  if (!is_transposed && d.random.one_in(6)) x = padded_first(d, x, axes);
  Dims shape{outputs};
  for (const WindowAxis& axis : axes) shape.push_back(axis.size);
  const std::string what = text(is_transposed ? "transposed " : "", "convolve in ", groups, " groups", describe(axes));
  if (is_quantized(d, x)) {
    shape.push_back(channels_of(d, x) / groups);
    return quantized_product(d, what, x, shape, true,
                             [=](const Quantized& image, const Quantized& filters, Value bias, const Target& to) {
                               return is_transposed ? convolve_transposed(image, filters, bias, axes, groups, to)
                                                    : convolve(image, filters, bias, axes, groups, to);
                             });
  }
  shape.insert(d.channels_first ? 1 : shape.rank(), channels_of(d, x) / groups);
  const int64_t terms = shape.count() / outputs;
  const double bound = std::sqrt(3 / static_cast<double>(terms));
  const auto parameter = [&](const Tensor& values) {
    return d.random.one_in(15) ? d.sketch.input(values) : d.sketch.constant(values);
  };
  const Slot weights = parameter(random_tensor(d.random, shape, -bound, bound));
  const Slot bias = d.random.one_in(4) ? no_slot : parameter(random_tensor(d.random, {outputs}, -0.5, 0.5));
  const auto lower = [=, channels_first = d.channels_first](std::span<const Value> in) {
    const Value filters = channels_first ? move_axis(in[1], 1, -1) : in[1];
    return is_transposed ? convolve_transposed(in[0], filters, in[2], axes, groups)
                         : convolve(in[0], filters, in[2], axes, groups);
  };
  return on_image(d, what, {x, weights, bias}, lower);
}

// What usually follows a convolution, or nothing.
Slot finished(Drawing& d, Slot x) {
  if (!is_quantized(d, x) && d.random.one_in(4)) x = batch_norm(d, x);
  if (d.random.one_in(12)) d.sketch.output(x);
  if (is_quantized(d, x)) return d.random.one_in(4) ? table(d, x) : x;
  return d.random.one_in(3) ? x : activation(d, x);
}

// `wanted` output channels, or as many as the reference computes in good time.
int64_t affordable(Drawing& d, Slot x, const Axes& axes, int64_t wanted) {
  return std::clamp<int64_t>(most_multiplies / (d.shape(x).count() * axes[0].size * axes.back().size), 1, wanted);
}

Slot dense_layer(Drawing& d, Slot x, int64_t outputs, const Axes& axes) {
  return finished(d, convolved(d, x, affordable(d, x, axes, outputs), axes));
}

Slot grouped_layer(Drawing& d, Slot x, const Axes& axes, bool is_transposed) {
  auto groups = d.random.pick<int64_t>({1, 1, 1, 2, 3, 4, channels_of(d, x)});
  while (channels_of(d, x) % groups != 0) --groups;
  const int64_t outputs = groups * std::max<int64_t>(affordable(d, x, axes, d.any_channels()) / groups, 1);
  return finished(d, convolved(d, x, outputs, axes, groups, is_transposed));
}

Axes one_pixel(Drawing& d, Slot x) { return Axes(d.rank(x) - 2); }

Slot depthwise_layer(Drawing& d, Slot x, const Axes& axes, int64_t multiplier = 1) {
  return finished(d, convolved(d, x, channels_of(d, x) * multiplier, axes, channels_of(d, x)));
}

Slot with_residual(Drawing& d, Slot x, Slot y) {
  if (d.shape(x) != d.shape(y)) return y;
  if (d.random.one_in(2)) std::swap(x, y);
  if (is_quantized(d, x)) return quantized_sum(d, x, y);
  const Slot sum = d.sketch.sum(x, y);
  return d.random.one_in(2) ? sum : activation(d, sum);
}

Resampling resampling(Random& random, int64_t size, int64_t taps, double scale) {
  Resampling table{std::min(taps, size)};
  const auto count = std::max<int64_t>(std::llround(static_cast<double>(size) * scale), 1);
  for (int64_t i = 0; i < count; ++i) {
    table.first.push_back(static_cast<int32_t>(std::min(i * size / count, size - table.taps)));
    for (int64_t tap = 0; tap < table.taps && table.taps > 1; ++tap) {
      table.weights.push_back(static_cast<float>(random.real(0, 2) / static_cast<double>(table.taps)));
    }
  }
  return table;
}

}  // namespace

Slot on_image(Drawing& d, const std::string& what, const std::vector<Slot>& inputs, const Sketch::Lowering& lower) {
  if (!d.channels_first) return d.sketch.add(what, inputs, lower);
  return d.sketch.add("NCHW " + what, inputs, [lower](std::span<const Value> in) {
    std::vector<Value> moved(in.begin(), in.end());
    moved[0] = move_axis(in[0], 1, -1);
    return move_axis(lower(moved), -1, 1);
  });
}

Slot pointwise(Drawing& d, Slot x) {
  const Axes axes = usual_window(d, x, 1, d.random.one_in(6) ? 2 : 1);
  return dense_layer(d, x, d.any_channels(), axes);
}

Slot convolution(Drawing& d, Slot x) {
  const int64_t size = d.random.pick({2, 3, 3, 5, 7});
  return grouped_layer(d, x, d.random.one_in(2) ? odd_window(d, x) : usual_window(d, x, size, d.random.between(1, 2)),
                       false);
}

Slot convolution_3x3(Drawing& d, Slot x) {
  const Axes axes = usual_window(d, x, 3, 1);
  return dense_layer(d, x, d.random.pick({8, 16, 24, 32, 42, 64, 67, 128}), axes);
}

Slot tall_convolution(Drawing& d, Slot x) {
  Axes axes = odd_window(d, x);
  axes[0] = usual_window(d, x, d.random.pick({3, 5, 7}), 1)[0];
  return with_residual(d, x, dense_layer(d, x, d.random.one_in(2) ? channels_of(d, x) : d.any_channels(), axes));
}

Slot dilated_convolution(Drawing& d, Slot x) {
  WindowAxis axis{.size = d.random.pick({3, 5, 7}), .dilation = d.random.pick({1, 1, 2, 3, 6, 12})};
  axis.before = d.random.one_in(4) ? axis.reach() - 1 : axis.reach() / 2;
  axis.after = axis.reach() - 1 - axis.before;
  const int64_t outputs = d.random.one_in(3) ? d.random.between(16, 96) : channels_of(d, x);
  return with_residual(d, x, dense_layer(d, d.random.one_in(2) ? x : activation(d, x), outputs, {axis}));
}

Slot depthwise(Drawing& d, Slot x) {
  const int64_t size = d.random.pick({3, 3, 5, 7});
  const Axes axes = d.random.one_in(4) ? odd_window(d, x) : usual_window(d, x, size, d.random.between(1, 2));
  return depthwise_layer(d, x, axes, d.random.pick({1, 1, 1, 1, 2, 3}));
}

Slot transposed_convolution(Drawing& d, Slot x) {
  x = cropped_to(d, x, 8000);
  Axes axes(d.rank(x) - 2, {2, 2});
  if (!d.random.one_in(3)) {
    for (WindowAxis& axis : axes) {
      axis = {d.random.between(1, 4), d.random.between(1, 3), d.random.pick({1, 1, 2})};
      axis.before = d.random.between(0, (axis.size - 1) / 2);
      axis.after = d.random.between(-1, (axis.size - 1) / 2);
    }
  }
  return grouped_layer(d, x, axes, true);
}

Slot pooling(Drawing& d, Slot x) {
  const int64_t size = d.random.between(2, 3);
  Axes axes = d.random.one_in(3) ? odd_window(d, x) : usual_window(d, x, size, d.random.between(1, 2));
  for (int i = 0; i < std::ssize(axes); ++i) {
    // A dilated window could step over the whole image, and have no maximum.
    if (side_of(d, x, i) < axes[i].dilation) axes[i] = {};
  }
  if (d.random.one_in(6)) x = padded_first(d, x, axes);
  const int kind = d.random.below(3);
  const bool round_up = d.random.one_in(4);
  return on_either_image(
      d, text("Pooling ", kind, round_up ? " rounded up" : "", describe(axes)), x,
      [=](auto image, auto... to) { return pool(image, static_cast<Pooling>(kind), axes, round_up, to...); });
}

Slot resizing(Drawing& d, Slot x) {
  if (d.rank(x) != 4) return x;
  const int64_t taps = d.random.pick({1, 1, 2, 2, 4});
  const bool doubles = d.random.one_in(2);
  const Resampling rows = resampling(d.random, side_of(d, x, 0), taps, doubles ? 2 : d.random.real(0.3, 2.5));
  const Resampling columns = resampling(d.random, side_of(d, x, 1), taps, doubles ? 2 : d.random.real(0.3, 2.5));
  x = on_either_image(d, text("resize with ", taps, " taps"), x,
                      [=](auto image, auto... to) { return resize(image, rows, columns, to...); });
  return d.random.one_in(2) ? x : d.random.pick({pointwise, convolution_3x3})(d, x);
}

Slot decoder_block(Drawing& d, Slot x) {
  if (d.rank(x) != 4) return x;
  const int64_t taps = d.random.between(1, 2);
  const auto interpolation = [&](int64_t size) {
    const int64_t half = (size + 1) / 2;
    Resampling table = resampling(d.random, half, taps, static_cast<double>(size) / static_cast<double>(half));
    for (size_t i = 1; i < table.weights.size(); i += 2) table.weights[i] = 1 - table.weights[i - 1];
    return table;
  };
  const Resampling rows = interpolation(side_of(d, x, 0));
  const Resampling columns = interpolation(side_of(d, x, 1));
  Slot y = dense_layer(d, x, d.any_channels(), Axes(2, {1, 2}));
  y = on_image(d, "interpolate", {y}, [=](std::span<const Value> in) { return resize(in[0], rows, columns); });
  if (!d.random.one_in(3))
    y = d.sketch.joined(d.random.one_in(2) ? std::vector{x, y} : std::vector{y, x}, d.channel_axis(x));
  return pointwise(d, y);
}

Slot wide_convolution(Drawing& d, Slot x) {
  Axes axes = usual_window(d, x, d.random.pick({1, 3}), 1);
  const int64_t size = d.random.between(8, 70);
  axes.back() = {size, d.random.pick({1, 1, 2}), 1, (size - 1) / 2, size / 2};
  return dense_layer(d, x, d.random.pick({1, 2, 5, 8, 8}), axes);
}

Slot inverted_residual(Drawing& d, Slot x) {
  const int64_t channels = channels_of(d, x);
  const int64_t expansion = std::min<int64_t>(d.random.between(1, 6), 1 + 400'000 / d.shape(x).count());
  Slot y = expansion == 1 ? x : dense_layer(d, x, channels * expansion, one_pixel(d, x));
  const int64_t size = d.random.pick({3, 3, 5});
  y = depthwise_layer(d, y, usual_window(d, y, size, d.random.pick({1, 1, 2})));
  if (d.random.one_in(6)) y = squeeze_and_excite(d, y);
  return with_residual(d, x, convolved(d, y, d.random.one_in(3) ? d.any_channels() : channels, one_pixel(d, y)));
}

Slot residual_block(Drawing& d, Slot x) {
  Slot y = x;
  for (int64_t left = d.random.between(1, 2); left > 0; --left) {
    y = dense_layer(d, y, channels_of(d, x), usual_window(d, y, 3, 1, false));
  }
  return with_residual(d, x, y);
}

Slot widening_block(Drawing& d, Slot x) {
  x = pointwise(d, x);
  const int64_t extra = d.random.pick({1, 4, 8, 20});
  const Slot narrow = depthwise_layer(d, x, usual_window(d, x, 3, 1, false));
  const Slot wide = convolved(d, narrow, channels_of(d, x) + extra, one_pixel(d, x));
  const Dims before = Dims::filled(d.rank(x), 0);
  Dims after = before;
  after[d.channel_axis(x)] = extra;
  const double fill = d.random.one_in(4) ? 0.5 : 0;
  const auto widen = [=](Value v) { return pad(v, before, after, fill); };
  return with_residual(d, d.sketch.call(text("pad ", after, " with ", fill), widen, x), wide);
}

Slot squeeze_and_excite(Drawing& d, Slot x) {
  const Dims axes{1, d.rank(x) - 2};
  Slot gate = on_either_image(d, "mean", x,
                              [=](auto image, auto... to) { return reduce(image, Reduction::mean, axes, to...); });
  gate = dense_layer(d, gate, d.any_channels(), one_pixel(d, x));
  gate = convolved(d, gate, channels_of(d, x), one_pixel(d, x));
  if (is_quantized(d, x)) return quantized_gate(d, x, table(d, gate));
  return d.sketch.call("a * sigmoid(b)", [](Value a, Value b) { return a * apply(Op::sigmoid, b); }, x, gate);
}

Slot branches(Drawing& d, Slot x) {
  std::vector<Slot> pieces(d.random.between(2, 3));
  for (Slot& piece : pieces) {
    const Axes axes = usual_window(d, x, d.random.pick({1, 3}), 1, false);
    const int kind = d.random.below(5);
    piece = kind == 0 ? x : kind == 1 ? depthwise_layer(d, x, axes) : dense_layer(d, x, d.any_channels(), axes);
    d.earlier.push_back(piece);
  }
  if (is_quantized(d, x)) return quantized_join(d, pieces, d.channel_axis(x));
  // As in DenseNet, where each layer reads all that came before it.
  if (d.random.one_in(3))
    pieces.push_back(dense_layer(d, d.sketch.joined(pieces, d.channel_axis(x)), d.any_channels(), one_pixel(d, x)));
  return d.sketch.joined(pieces, d.channel_axis(x));
}

}  // namespace tercel::test

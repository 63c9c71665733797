#include <algorithm>
#include <array>
#include <cmath>

#include "differential/moves.hpp"

namespace tercel::test {
namespace {

Slot optional_parameter(Drawing& d, const Dims& shape) {
  return d.random.one_in(4) ? no_slot : parameter(d, random_tensor(d.random, shape));
}

// Of that shape, and at times a transposed or sliced view.
Slot strided_operand(Drawing& d, const Dims& shape) {
  const Dims order = d.random.pick({Dims{0, 1, 2, 3}, Dims{0, 2, 1, 3}, d.random.permutation(4)});
  Dims stored = permuted(shape, inverse(order));
  const int axis = d.random.below(4);
  const int64_t size = stored[axis];
  const int64_t margin = d.random.pick({0, 0, 3});
  stored[axis] += margin;
  const Slot part = d.sketch.sliced(parameter(d, random_tensor(d.random, stored)), axis, margin / 2, size);
  return d.sketch.call(text("transpose ", order), [order](Value v) { return transpose(v, order); }, part);
}

// Some elements hide their key, and so may a whole row.
Slot attention_bias(Drawing& d, Dims shape) {
  for (int axis = 0; axis < 3; ++axis) shape[axis] = d.random.one_in(2) ? 1 : shape[axis];
  const auto hidden = d.random.pick<double>({-HUGE_VAL, -3.4028234663852886e38, -5});
  const int64_t kept_from = d.random.pick<int64_t>({0, 0, shape[3] / 2, shape[3] - 1});
  const bool hides_first_row = d.random.one_in(4);
  Numbers values(shape.count());
  for (int64_t i = 0; i < shape.count(); ++i) {
    const bool hides = i % shape[3] < kept_from || d.random.one_in(5) || (hides_first_row && i < shape[3]);
    values[i] = hides ? hidden : d.random.real(-1, 1);
  }
  return parameter(d, tensor_of(shape, values));
}

}  // namespace

Slot parameter(Drawing& d, const Tensor& values) {
  return d.random.one_in(2) ? d.sketch.input(values) : d.sketch.constant(values);
}

int64_t key_count(Drawing& d, Slot queries) {
  if (d.shape(queries)[1] > 500) return d.random.between(32, 500);  // so many that the products are factored
  const int64_t count = d.random.one_in(2) ? d.random.between(1, 40) : d.random.between(1, 400);
  return std::min(count, 1 + 1'000'000 / d.shape(queries).count());
}

int64_t any_divisor(Random& random, int64_t number) {
  int64_t divisor = random.one_in(2) ? number : random.between(1, number);
  while (number % divisor != 0) --divisor;
  return divisor;
}

Slot normalize_primitive(Drawing& d, Slot x) {
  const int axis = d.random.one_in(4) ? d.any_axis(x) : d.rank(x) - 1;
  const Dims line = d.shape(x).slice(axis, d.rank(x));
  const Normalize rule{.epsilon = 0.5F, .centres = !d.random.one_in(3)};
  const Slot scale = optional_parameter(d, line);
  const Slot shift = optional_parameter(d, line);
  return d.sketch.call(
      text(rule.centres ? "layer" : "RMS", " norm from axis ", axis),
      [=](Value v, Value times, Value plus) { return normalize(v, axis, times, plus, rule); }, x, scale, shift);
}

Slot attention_primitive(Drawing& d, Slot x) {
  const Dims own = d.shape(x);
  const int64_t count = key_count(d, x);
  const int64_t groups = any_divisor(d.random, own[2]);
  const int64_t width = d.random.one_in(3) ? std::min(d.any_channels(), 4 * own[3]) : own[3];
  const Slot keys = strided_operand(d, {own[0], count, groups, own[3]});
  const Slot values = strided_operand(d, {own[0], count, groups, width});
  const Slot bias = d.random.one_in(2) ? attention_bias(d, {own[0], own[2], own[1], count}) : no_slot;
  Attention rule{.scale = static_cast<float>(2 / std::sqrt(own[3])), .zeroes_nan = d.random.one_in(2)};
  if (d.random.one_in(3)) rule.horizon = d.random.pick<int64_t>({0, d.random.below(count), count - 1});
  const Slot result = d.sketch.call(
      text("attention with horizon ", rule.horizon, rule.zeroes_nan ? ", zeroing NaN" : ""),
      [rule](Value q, Value k, Value v, Value b) { return attend(q, k, v, b, rule); }, x, keys, values, bias);
  if (bias == no_slot || rule.zeroes_nan) return result;
  // A row may be NaN, which later moves need not agree on.
  d.sketch.output(result);
  return x;
}

Slot last_layer(Drawing& d, Slot x) {
  x = attention_primitive(d, x);
  const int64_t width = d.shape(x)[3];
  const Slot product = d.sketch.call("matmul", matmul, x, d.sketch.weights({width, width}, width));
  x = d.random.pick({normalize_primitive, activation, arithmetic})(d, d.sketch.sum(x, product));
  const int axis = d.shape(x)[0] > 1 ? 0 : 1;
  const int64_t first = d.random.between(0, d.shape(x)[axis] - 1);
  return d.sketch.sliced(x, axis, first, d.random.one_in(2) ? 1 : d.random.between(1, d.shape(x)[axis] - first));
}

Slot recurrence(Drawing& d, Slot x) {
  const Dims own = d.shape(x);
  Recurrent rule{static_cast<Cell>(d.random.below(3))};
  if (d.random.one_in(3)) rule.limit = 0.75F;
  const int64_t units = d.random.one_in(2) ? d.random.between(1, 150) : d.random.pick({1, 8, 16, 32, 64, 128});
  const int64_t width = gate_count(rule.cell) * units;
  Slot gates = d.sketch.call("matmul", matmul, x, d.sketch.weights({own[2], width}, own[2]));
  const bool is_reversed = d.random.one_in(3);
  const auto in_order = [&](Slot y) { return is_reversed ? d.sketch.sliced(y, 0, own[0] - 1, own[0], -1) : y; };
  gates = in_order(gates);
  // Weak enough that an error fades from step to step.
  const Slot weights = d.sketch.weights({units, width}, 4 * units);
  const Slot h = parameter(d, random_tensor(d.random, {own[1], units}));
  const Dims last_shape = rule.cell == Cell::gru ? Dims{units} : Dims{own[1], units};
  const Slot last = rule.cell == Cell::plain ? no_slot : parameter(d, random_tensor(d.random, last_shape));
  const Slot states = d.sketch.call(
      text("Cell ", static_cast<int>(rule.cell), " with limit ", rule.limit),
      [rule](Value g, Value w, Value first, Value other) { return recur(g, w, first, other, rule); }, gates, weights, h,
      last);
  if (d.random.one_in(2)) d.sketch.output(d.sketch.sliced(states, 0, d.shape(states)[0] - 1, 1));
  return in_order(d.sketch.sliced(states, 0, 0, own[0]));
}

Slot scattering(Drawing& d, Slot x) {
  const DType type = d.sketch.type(x);
  Dims shape = d.shape(x);
  Numbers rows(d.random.between(1, 6));
  for (double& row : rows) row = static_cast<double>(d.random.between(-shape[0], shape[0] - 1));
  shape[0] = std::ssize(rows);
  const Slot indices = parameter(d, tensor_of({shape[0]}, rows, DType::int64));
  const Slot updates = parameter(d, coarse_tensor(d.random, shape, type));
  const Op combine = type == DType::boolean
                         ? Op::input
                         : d.random.pick({Op::input, Op::input, Op::add, Op::multiply, Op::min, Op::max});
  return d.sketch.call(
      text("scatter with Op ", static_cast<int>(combine)),
      [combine](Value v, Value at, Value with) { return scatter(v, at, with, combine); }, x, indices, updates);
}

Slot running_mean(Drawing& d, Slot x) {
  const int axis = d.any_axis(x);
  const auto size = static_cast<double>(d.shape(x)[axis]);
  return d.sketch.call(text("running sum axis ", axis), [=](Value v) { return running_sum(v, axis) / size; }, x);
}

Slot added_noise(Drawing& d, Slot x) {
  const Slot key = parameter(d, tensor_of({1}, {static_cast<double>(d.random.between(0, 1LL << 50))}, DType::int64));
  const auto lower = [](Value v, Value seed) {
    return v + v.builder().add(tercel::Random{}, v.type(), v.shape(), std::array{seed});
  };
  return d.sketch.call("x + random", lower, x, key);
}

Slot product_with_short_weights(Drawing& d, Slot x) {
  const int64_t depth = d.shape(x).back();
  const int64_t width = std::min<int64_t>(d.random.pick({1, 17, 64, 192, 577, 1536}), 1 + 1'000'000 / depth);
  // bfloat16 keeps 8 bits, and float16 keeps 11 down to 2^-14. One weight may spoil either.
  const int bits = d.random.pick({8, 11});
  const double bound = std::sqrt(3 / static_cast<double>(depth));
  Numbers values(depth * width);
  for (double& value : values) {
    int exponent = 0;
    const double fraction = std::frexp(d.random.real(-bound, bound), &exponent);
    value = std::ldexp(std::round(std::ldexp(fraction, bits)), std::max(exponent, -13) - bits);
  }
  if (d.random.one_in(4)) values[d.random.below(std::ssize(values))] = 1.00097;
  const Slot product = d.sketch.call("matmul", matmul, x, d.sketch.constant(tensor_of({depth, width}, values)));
  return d.random.one_in(2) ? product : d.sketch.sum(product, d.sketch.weights({width}, 12));
}

}  // namespace tercel::test

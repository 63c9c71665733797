#include "import/formulas.hpp"

#include <array>
#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "graph/ops_integer.hpp"
#include "import/rearrange.hpp"

namespace tercel {
namespace {

// The float32 that x was cast from, if there is one.
Value before_narrowing(Value x) {
  const Node& node = x.node();
  const bool is_cast = node.as<Map>() && node.expression.back().op == Op::cast;
  return is_cast && x.input(0).type() == DType::float32 ? x.input(0) : Value();
}

}  // namespace

Value widened(Value x) {
  if (x.type() != DType::float16) return is_coded(x.type()) && x.type() < DType::int4 ? cast(x, DType::float32) : x;
  const View* view = x.node().as<View>();
  const Value source = before_narrowing(view ? x.input(0) : x);
  if (!source) return cast(x, DType::float32);
  return view ? x.builder().view(source, Strided(view->layout)) : source;
}

// Dividing by what was really added to 1 cancels the rounding of that sum.
Value log1p(Value x) {
  const Value sum = x + 1.0;
  return select(max(equal(sum, 1.0), equal(x, INFINITY)), x, log(sum) * (x / (sum - 1.0)));
}

Value expm1(Value x) {
  const Value power = exp(x);
  return select(less(abs(x), 0x1p-54), x, select(less(abs(x), 1.0), tanh(x * 0.5) * (power + 1.0), power - 1.0));
}

// The angle is measured from the nearest multiple of 45 degrees, where its series is short.
Value atan(Value x) {
  using std::numbers::pi;
  using std::numbers::sqrt2;
  const Value size = abs(x);
  const Value is_steep = less(sqrt2 + 1, size);
  const Value is_flat = less(size, sqrt2 - 1);
  const Value rest = select(is_flat, size, select(is_steep, -1.0, size - 1.0) / select(is_steep, size, size + 1.0));
  const Value ratio = -square(rest);
  const int terms = x.type() == DType::float64 ? 20 : 7;
  Value series = ratio * (1.0 / (2 * terms + 1));
  for (int term = terms - 1; term > 0; --term) series = (series + 1.0 / (2 * term + 1)) * ratio;
  const Value angle = rest + rest * series;
  return select(is_flat, angle, select(is_steep, angle + pi / 2, angle + pi / 4)) * apply(Op::sign, x);
}

Value sign_bit(Value x) { return less(x + 1.0 / x, 0.0); }

Value atan2(Value y, Value x) {
  const Value slope =
      select(equal(y, 0.0), abs(y) * apply(Op::sign, abs(x)), select(equal(abs(y), abs(x)), 1.0, abs(y / x)));
  const Value acute = atan(slope);
  const Value angle = select(sign_bit(x), std::numbers::pi - acute, acute);
  return select(sign_bit(y), -angle, angle);
}

Value floor_mod(Value a, Value b) {
  const Value remainder = apply(Op::remainder, a, b);
  if (is_unsigned(a.type())) return remainder;
  return select(less(remainder * apply(Op::sign, b), 0.0), remainder + b, remainder);
}

Value accumulate(Op op, std::span<const Value> values) {
  Value result = values[0];
  for (const Value value : values.subspan(1)) result = apply(op, result, value);
  return result;
}

Value gelu(Value x, bool through_tanh) {
  using std::numbers::inv_sqrtpi;
  using std::numbers::sqrt2;
  const Value curve =
      through_tanh ? tanh((x + x * x * x * 0.044715) * (sqrt2 * inv_sqrtpi)) : apply(Op::erf, x * (1 / sqrt2));
  return 0.5 * x * (1.0 + curve);
}

Value affine(Value x, Value weights, Value bias) {
  expect_float32({x, weights, bias});
  return matmul(x, weights, Summing{bias});
}

Value any_matmul(Value a, Value b) {
  if (a.type() == DType::float32) return matmul(a, b);
  if (b.rank() == 1) return squeeze(any_matmul(a, unsqueeze(b, {1})), {-1});
  if (a.rank() == 1) return squeeze(any_matmul(unsqueeze(a, {0}), b), {-2});
  const int64_t depth = a.size(-1);
  if (depth != b.size(-2)) invalid_model("cannot multiply the matrices ", a.shape(), " and ", b.shape());
  // The products are written out, for a part of the depth at a time.
  constexpr int64_t most_products = 1 << 16;
  constexpr int64_t most_parts = 1024;
  const auto products = [&](int64_t first, int64_t count) {
    return unsqueeze(slice(a, -1, first, count), {-1}) * unsqueeze(slice(b, -2, first, count), {-3});
  };
  const auto sum = [&](Value x) { return squeeze(cast(reduce(x, Reduction::sum, {-2}), a.type()), {-2}); };
  Value total = sum(products(0, 0));
  const int64_t part = std::max(most_products / (total.count() + 1), depth / most_parts) + 1;
  for (int64_t first = 0; first < depth; first += part)
    total = total + sum(products(first, std::min(part, depth - first)));
  return total;
}

// Each round doubles the number of elements that a result covers.
Value running(Value x, int64_t axis, Value (*combine)(Value, Value)) {
  const int64_t length = x.size(axis);
  for (int64_t done = 1; done < length && x.count() > 0; done *= 2) {
    const Value rest = combine(slice(x, axis, 0, length - done), slice(x, axis, done, length - done));
    x = concat(std::array{slice(x, axis, 0, done), rest}, axis);
  }
  return x;
}

Value cumulative_sum(Value x, int64_t axis, bool is_exclusive, bool is_reversed, Op op) {
  if (is_reversed) return reversed(cumulative_sum(reversed(x, axis), axis, is_exclusive, false, op), axis);
  if (!is_exclusive || x.count() == 0) {
    return op == Op::add ? running_sum(x, axis) : running(x, axis, [](Value a, Value b) { return a * b; });
  }
  const Dims none = Dims::filled(x.rank(), 0);
  Dims before = none;
  before[normal_axis(axis, x.rank())] = 1;
  return pad(cumulative_sum(slice(x, axis, 0, x.size(axis) - 1), axis, false, false, op), before, none,
             op == Op::add ? 0 : 1);
}

Value log_softmax(Value x, int64_t axis) {
  const Value shifted = x - reduce(x, Reduction::max, {axis});
  return shifted - log(reduce(exp(shifted), Reduction::sum, {axis}));
}

Value local_response(Value x, int64_t axis, int64_t size, double bias, double alpha, double beta) {
  const std::array window{WindowAxis{.size = size, .before = (size - 1) / 2, .after = size / 2}};
  const Value mean = reshape(pool(around_axis(square(x), axis), Pooling::padded_average, window), x.shape());
  return x * apply(Op::power, mean * (alpha * static_cast<double>(size)) + bias, -beta);
}

}  // namespace tercel

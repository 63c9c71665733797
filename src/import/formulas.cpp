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

// The highest power comes first.
Value polynomial(std::span<const double> coefficients, Value x) {
  Value sum = (coefficients[0] == 1 ? x : x * coefficients[0]) + coefficients[1];
  for (const double coefficient : coefficients.subspan(2)) sum = sum * x + coefficient;
  return sum;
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

// A steep angle is measured from the vertical, so the slope is at most 1. There atan(slope) / slope is a ratio of
// polynomials in its square, fitted to within 2.3e-8 or 6.2e-18.
Value atan(Value x) {
  static constexpr std::array short_numerator{11.0877275, 72.0965466, 80.0512755};
  static constexpr std::array short_denominator{1.0, 28.0064978, 98.7801882, 80.0512755};
  static constexpr std::array long_numerator{0.097677766415102515, 11.316344219290761, 192.31632452117014,
                                             1111.8349302963683,   2754.472951385592,  3021.7197175471839,
                                             1205.5514568067692};
  static constexpr std::array long_denominator{1.0,
                                               39.881958470754359,
                                               422.37933112612909,
                                               1817.5267689263418,
                                               3654.5527277409334,
                                               3423.5702031494381,
                                               1205.5514568067692};
  const Value is_steep = less(1.0, abs(x));
  const Value slope = select(is_steep, 1.0 / x, x);
  const Value s = square(slope);
  const Value angle =
      slope * (x.type() == DType::float64 ? polynomial(long_numerator, s) / polynomial(long_denominator, s)
                                          : polynomial(short_numerator, s) / polynomial(short_denominator, s));
  return select(is_steep, apply(Op::sign, x) * (std::numbers::pi / 2) - angle, angle);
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
  if (a.type() == DType::float64 && b.type() == DType::float64) return matmul(a, b, Summing{});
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

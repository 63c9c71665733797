#include "import/formulas.hpp"

#include <array>
#include <numbers>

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
  if (x.type() != DType::float16) return x;
  const View* view = x.node().as<View>();
  const Value source = before_narrowing(view ? x.input(0) : x);
  if (!source) return cast(x, DType::float32);
  return view ? x.builder().view(source, Strided(view->layout)) : source;
}

Value floor_mod(Value a, Value b) {
  const Value remainder = apply(Op::remainder, a, b);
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

Value cumulative_sum(Value x, int64_t axis, bool is_exclusive, bool is_reversed) {
  if (is_reversed) return reversed(cumulative_sum(reversed(x, axis), axis, is_exclusive, false), axis);
  if (!is_exclusive || x.count() == 0) return running_sum(x, axis);
  const Dims none = Dims::filled(x.rank(), 0);
  Dims before = none;
  before[normal_axis(axis, x.rank())] = 1;
  return pad(running_sum(slice(x, axis, 0, x.size(axis) - 1), axis), before, none, 0.0);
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

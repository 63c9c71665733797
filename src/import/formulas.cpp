#include "import/formulas.hpp"

#include <array>
#include <numbers>

#include "import/rearrange.hpp"

namespace tercel {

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

Value log_softmax(Value x, int64_t axis) {
  const Value wide = widened(x);
  const Value shifted = wide - reduce(wide, Reduction::max, {axis});
  return cast(shifted - log(reduce(exp(shifted), Reduction::sum, {axis})), x.type());
}

Value local_response(Value x, int64_t axis, int64_t size, double bias, double alpha, double beta) {
  const std::array window{WindowAxis{.size = size, .before = (size - 1) / 2, .after = size / 2}};
  const Value mean = reshape(pool(around_axis(square(x), axis), Pooling::padded_average, window), x.shape());
  return x * apply(Op::power, mean * (alpha * static_cast<double>(size)) + bias, -beta);
}

}  // namespace tercel

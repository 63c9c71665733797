#include <array>

#include "base/error.hpp"
#include "graph/ops_coded.hpp"
#include "graph/ops_integer.hpp"
#include "tensor/element.hpp"

namespace tercel {

// Each run of neighbouring axes is one Reduce.
Value reduce(Value x, Reduction kind, const Dims& axes) {
  expect_computable(x);
  std::array<bool, max_rank> chosen{};
  for (const int64_t axis : axes) chosen[normal_axis(axis, x.rank())] = true;
  if (kind == Reduction::mean && !is_float(x.type())) {  // so that it rounds once
    const Value sum = reduce(cast(x, DType::int64), Reduction::sum, axes);
    return cast(sum / terms_of(sum, x), x.type());
  }
  const DType type = kind == Reduction::sum && is_narrow(x.type()) ? DType::float32 : x.type();
  const Value whole = x;
  for (int last = x.rank(); last > 0;) {
    Dims shape = x.shape();
    int first = last;
    while (first > 0 && (chosen[first - 1] || shape[first - 1] == 1)) shape[--first] = 1;
    if (shape != x.shape()) {
      // A second sum would add floats, and round again.
      if (x.type() != whole.type()) return cast(reduce(cast(whole, DType::int64), kind, axes), type);
      x = x.builder().add(Reduce{kind, first, last}, type, shape, std::array{x});
    }
    last = first - 1;
  }
  return cast(x, type);
}

Value narrow_mean(Value x, const Dims& axes) {
  const Value sum = reduce(x, Reduction::sum, axes);
  return sum * (1 / static_cast<float>(terms_of(sum, x)));
}

Value arg_extreme(Value x, int64_t axis, bool largest, bool last_of_equals) {
  expect_computable(x);
  const int along = normal_axis(axis, x.rank());
  Dims shape = x.shape();
  if (shape[along] == 0) invalid_model("axis ", along, " of ", shape, " is empty, so it has no extreme");
  shape[along] = 1;
  return x.builder().add(ArgExtreme{along, largest, last_of_equals}, DType::int64, shape, std::array{x});
}

Value softmax(Value x, int64_t axis) {
  if (x.type() == DType::float64) {
    const Value powers = apply(Op::exp, x - reduce(x, Reduction::max, {axis}));
    return powers / reduce(powers, Reduction::sum, {axis});
  }
  if (x.type() != DType::float32) unsupported("softmax takes floats, not ", x.type());
  return x.builder().add(Softmax{normal_axis(axis, x.rank())}, x.type(), x.shape(), std::array{x});
}

Value running_sum(Value x, int64_t axis) {
  expect_computable(x);
  return x.builder().add(RunningSum{normal_axis(axis, x.rank())}, x.type(), x.shape(), std::array{x});
}

Value sorted_positions(Value x, int64_t axis, int64_t count, bool descending) {
  expect_computable(x);
  if (count < 0 || count > x.size(axis))
    invalid_model("axis ", axis, " of ", x.shape(), " has no ", count, " elements");
  const Value lines = move_axis(x, axis, -1);
  Dims shape = lines.shape();
  shape.back() = count;
  return move_axis(x.builder().add(Sort{descending}, DType::int64, shape, std::array{lines}), -1, axis);
}

Value suppress(Value boxes, Value scores, const Suppress& rule, int64_t limit) {
  if (boxes.type() != DType::float32 || scores.type() != DType::float32 || scores.rank() != 2 ||
      boxes.shape() != Dims{4, scores.size(1)}) {
    invalid_model("the boxes ", boxes.type(), boxes.shape(), " do not fit the scores ", scores.type(), scores.shape());
  }
  return boxes.builder().add(rule, DType::int64, {limit}, std::array{boxes, scores});
}

}  // namespace tercel

#include <array>

#include "base/error.hpp"
#include "graph/ops.hpp"
#include "tensor/element.hpp"

namespace tercel {

// Each run of neighbouring axes is one Reduce.
Value reduce(Value x, Reduction kind, const Dims& axes) {
  std::array<bool, max_rank> chosen{};
  for (const int64_t axis : axes) chosen[normal_axis(axis, x.rank())] = true;
  if (kind == Reduction::mean && !is_float(x.type())) {  // so that it rounds once
    const Value sum = reduce(cast(x, DType::int64), Reduction::sum, axes);
    const int64_t terms = x.count() / std::max<int64_t>(sum.count(), 1);
    return cast(sum / static_cast<double>(terms), x.type());
  }
  for (int last = x.rank(); last > 0;) {
    Dims shape = x.shape();
    int first = last;
    while (first > 0 && (chosen[first - 1] || shape[first - 1] == 1)) shape[--first] = 1;
    if (shape != x.shape()) x = x.builder().add(Reduce{kind, first, last}, x.type(), shape, std::array{x});
    last = first - 1;
  }
  return x;
}

Value arg_extreme(Value x, int64_t axis, bool largest, bool last_of_equals) {
  const int along = normal_axis(axis, x.rank());
  Dims shape = x.shape();
  if (shape[along] == 0) invalid_model("axis ", along, " of ", shape, " is empty, so it has no extreme");
  shape[along] = 1;
  return x.builder().add(ArgExtreme{along, largest, last_of_equals}, DType::int64, shape, std::array{x});
}

Value softmax(Value x, int64_t axis) {
  if (x.type() != DType::float32) unsupported("softmax takes float32, not ", x.type());
  return x.builder().add(Softmax{normal_axis(axis, x.rank())}, x.type(), x.shape(), std::array{x});
}

}  // namespace tercel

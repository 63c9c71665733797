#include "import/numbers.hpp"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.hpp"
#include "base/budget.hpp"
#include "tensor/element.hpp"

namespace tercel {
namespace {

// A range is written out while the plan is made.
constexpr int64_t longest_range = int64_t{1} << 26;

Value with_count(Value x, int64_t count) {
  if (x.count() != count) invalid_model("expected ", count, " numbers, got ", x.type(), x.shape());
  return x;
}

template <class T>
std::vector<T> progression(T start, T step, double length) {
  if (step == 0) invalid_model("a range's step is 0");
  if (!(length <= longest_range)) unsupported("a range of ", length, " elements is longer than ", longest_range);
  const auto count = static_cast<int64_t>(std::max(length, 0.0));
  BudgetScope::take_heap(count, sizeof(T));
  std::vector<T> values(count);
  for (size_t i = 0; i < values.size(); ++i) values[i] = start + static_cast<T>(i) * step;
  return values;
}

}  // namespace

std::vector<int64_t> read_integers(Value x, int64_t count) { return with_count(x, count).integers(); }

std::vector<double> read_reals(Value x, int64_t count) { return with_count(x, count).reals(); }

Dims read_dims(Value x) {
  if (x.count() > max_rank) unsupported("a rank of ", x.count(), " is above the limit of ", max_rank);
  return Dims(x.integers());
}

Value list_of(Builder& builder, const Dims& numbers, DType type) {
  return builder.integers({numbers.begin(), numbers.end()}, {numbers.rank()}, type);
}

Value zeros(Builder& builder, const Dims& shape, DType type) { return broadcast(builder.scalar(0, type), shape); }

Value counting(Builder& builder, int64_t count, DType type) {
  return cast(running_sum(broadcast(builder.scalar(1, DType::int64), {count}), 0) - 1.0, type);
}

Value range(Value start, Value limit, Value step, DType length_type) {
  if (is_float(start.type())) {
    const double first = read_reals(start, 1)[0];
    const double distance = read_reals(limit, 1)[0] - first;
    const double stride = read_reals(step, 1)[0];
    const double steps =
        length_type == DType::float32 ? static_cast<float>(distance) / static_cast<float>(stride) : distance / stride;
    const std::vector<double> values = progression(first, stride, std::ceil(steps));
    return start.builder().reals(values, {std::ssize(values)}, start.type());
  }
  const int64_t first = read_integer(start);
  const int64_t distance = checked_add(read_integer(limit), checked_multiply(first, -1));
  const int64_t stride = read_integer(step);
  const int64_t sign = stride < 0 ? -1 : 1;
  const int64_t length =
      ceil_div(checked_multiply(distance, sign), std::max<int64_t>(checked_multiply(stride, sign), 1));
  const std::vector<int64_t> values = progression(first, stride, static_cast<double>(length));
  return start.builder().integers(values, {std::ssize(values)}, start.type());
}

}  // namespace tercel

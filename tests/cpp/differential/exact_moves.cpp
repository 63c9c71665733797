#include "differential/moves.hpp"
#include "tensor/element.hpp"

namespace tercel::test {
namespace {

// Of the type of `x`, and broadcast along some of its axes.
Slot operand_for(Drawing& d, Slot x) {
  Dims shape = d.shape(x);
  for (int64_t& size : shape) size = d.random.one_in(3) ? 1 : size;
  const Tensor values = coarse_tensor(d.random, shape, d.sketch.type(x));
  return d.random.one_in(3) ? d.sketch.constant(values) : d.sketch.input(values);
}

Slot binary(Drawing& d, Op op, Slot a, Slot b) {
  return d.sketch.call(text("Op ", static_cast<int>(op)), [op](Value u, Value v) { return apply(op, u, v); }, a, b);
}

Op any_comparison(Random& random) { return random.pick({Op::equal, Op::less, Op::less_equal}); }

}  // namespace

Tensor coarse_tensor(Random& random, const Dims& shape, DType type) {
  const int64_t high = type == DType::boolean ? 1 : random.pick({3, 20, 127});
  const int64_t low = type == DType::boolean || is_unsigned(type) ? 0 : -high;
  Numbers values(shape.count());
  for (double& value : values) value = static_cast<double>(random.between(low, high)) / (is_float(type) ? 4 : 1);
  return tensor_of(shape, values, type);
}

DType any_type(Random& random) {
  return random.one_in(3) ? DType::float32 : static_cast<DType>(random.between(0, static_cast<int>(DType::boolean)));
}

Slot conversion(Drawing& d, Slot x) {
  if (d.random.one_in(6)) {
    const auto coded = static_cast<DType>(d.random.between(static_cast<int>(DType::bfloat16), type_count - 1));
    return d.sketch.call(text("through ", coded), [coded](Value v) { return cast(cast(v, coded), DType::float32); }, x);
  }
  return d.sketch.call("cast", [type = any_type(d.random)](Value v) { return cast(v, type); }, x);
}

Slot exact_unary(Drawing& d, Slot x) {
  if (d.sketch.type(x) == DType::boolean) return d.sketch.call("not", logical_not, x);
  const Op op = d.random.pick({Op::negate, Op::abs, Op::sign, Op::floor, Op::ceil, Op::round});
  return d.sketch.call(text("Op ", static_cast<int>(op)), [op](Value v) { return apply(op, v); }, x);
}

Slot exact_binary(Drawing& d, Slot x) {
  const DType type = d.sketch.type(x);
  std::vector<Op> ops = {Op::min, Op::max, any_comparison(d.random)};
  if (type != DType::boolean) ops.insert(ops.end(), {Op::add, Op::subtract, Op::multiply, Op::prelu});
  if (type != DType::boolean && !is_float(type))
    ops.insert(ops.end(), {Op::divide, Op::remainder, Op::power, Op::bit_and, Op::bit_or, Op::bit_xor, Op::shift_left,
                           Op::shift_right});
  const Op op = d.random.pick(ops);
  return binary(d, op, x, operand_for(d, x));
}

Slot selection(Drawing& d, Slot x) {
  const Slot threshold = operand_for(d, x);
  const Slot condition = binary(d, any_comparison(d.random), x, threshold);
  return d.sketch.call("select", select, condition, operand_for(d, x), x);
}

Slot exact_reduction(Drawing& d, Slot x) {
  const DType type = d.sketch.type(x);
  const bool is_integer = type != DType::boolean && !is_float(type);
  const Reduction kind =
      is_integer ? static_cast<Reduction>(d.random.below(5)) : d.random.pick({Reduction::min, Reduction::max});
  const Dims axes{d.any_axis(x)};
  return d.sketch.call(text("Reduction ", static_cast<int>(kind)), [=](Value v) { return reduce(v, kind, axes); }, x);
}

Slot extreme_index(Drawing& d, Slot x) {
  const int axis = d.any_axis(x);
  const bool largest = d.random.one_in(2);
  if (d.random.one_in(3)) {
    const int64_t count = d.random.between(std::min<int64_t>(d.shape(x)[axis], 1), d.shape(x)[axis]);
    return d.sketch.call("sort", [=](Value v) { return sorted_positions(v, axis, count, largest); }, x);
  }
  const bool last = d.random.one_in(2);
  return d.sketch.call(
      text(last ? "last " : "first ", largest ? "arg max" : "arg min"),
      [=](Value v) { return arg_extreme(v, axis, largest, last); }, x);
}

}  // namespace tercel::test

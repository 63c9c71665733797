#include <algorithm>
#include <cmath>

#include <numeric>
#include <utility>

#include "differential/moves.hpp"

namespace tercel::test {
namespace {

Dims some_axes(Drawing& d, Slot x) {
  return d.random.permutation(d.rank(x)).slice(0, 1 + d.random.below(std::min(d.rank(x), 3)));
}

}  // namespace

Slot reduction(Drawing& d, Slot x) {
  const Dims axes = some_axes(d, x);
  double terms = 1;
  for (const int64_t axis : axes) terms *= static_cast<double>(d.shape(x)[axis]);
  auto kind = static_cast<Reduction>(d.random.below(5));
  // Each factor of a product adds its own rounding error.
  if (kind == Reduction::product && terms > 50) kind = Reduction::mean;
  const auto lower = [=](Value v) {
    if (kind == Reduction::product) return reduce(1 + clamp(v, -1, 1) / terms, kind, axes);
    return kind == Reduction::sum ? reduce(v, kind, axes) / terms : reduce(v, kind, axes);
  };
  const Slot reduced = d.sketch.call(text("Reduction ", static_cast<int>(kind), " over ", axes), lower, x);
  return d.random.one_in(2) ? reduced : d.sketch.call("a - b", [](Value a, Value b) { return a - b; }, x, reduced);
}

Slot normalisation(Drawing& d, Slot x) {
  const Dims axes = d.random.one_in(2) ? Dims{-1} : some_axes(d, x);
  const auto lower = [axes](Value v) {
    const Value centred = v - reduce(v, Reduction::mean, axes);
    return centred / apply(Op::sqrt, reduce(centred * centred, Reduction::mean, axes) + 0.5);
  };
  return d.sketch.call(text("normalise over ", axes), lower, x);
}

Slot softmax_along(Drawing& d, Slot x) {
  const int axis = d.random.one_in(2) ? d.rank(x) - 1 : d.any_axis(x);
  const Slot shares = d.sketch.call(text("softmax axis ", axis), [axis](Value v) { return softmax(v, axis); }, x);
  const auto size = static_cast<double>(d.shape(x)[axis]);
  // Small shares would hide below the tolerance.
  return size < 10 ? shares
                   : d.sketch.call("min(x * size / 4, 2)", [size](Value v) { return min(v * (size / 4), 2); }, shares);
}

Slot one_hot_product(Drawing& d, Slot x) {
  const int64_t classes = d.random.between(30, 70);
  Dims shape = d.shape(x);
  const Slot table = d.sketch.weights({classes, std::exchange(shape.back(), 1)}, 1);
  Numbers indices(shape.count());
  for (double& index : indices) index = static_cast<double>(d.random.between(-3, classes + 2));
  const DType type = d.random.pick({DType::int32, DType::int64});
  Numbers numbers(classes);
  std::iota(numbers.begin(), numbers.end(), d.random.one_in(4) ? 1 : 0);
  const auto embed = [](Value index, Value all, Value rows) {
    return matmul(cast(equal(index, all), DType::float32), rows);
  };
  return d.sketch.sum(x, d.sketch.call("one-hot product", embed, d.sketch.input(tensor_of(shape, indices, type)),
                                       d.sketch.constant(tensor_of({classes}, numbers, type)), table));
}

Slot matrix_product(Drawing& d, Slot x) {
  const Dims own = d.shape(x);
  const bool is_on_left = own.rank() == 1 || !d.random.one_in(4);
  const int64_t depth = own[own.rank() - (is_on_left ? 1 : 2)];
  const int64_t width =
      std::min(d.random.one_in(6) ? 300 : d.any_channels(), 1 + 10'000'000 / std::max(own.count(), 10 * depth));
  Dims shape = d.random.one_in(2) ? Dims() : own.slice(0, std::max(own.rank() - 2, 0));
  for (int64_t& batch : shape) batch = d.random.one_in(4) ? 1 : batch;
  const bool is_stored_transposed = d.random.one_in(2);
  const bool has_depth_first = is_on_left != is_stored_transposed;
  shape.push_back(has_depth_first ? depth : width);
  shape.push_back(has_depth_first ? width : depth);

  const double bound = std::sqrt(3 / static_cast<double>(depth));
  const Tensor values = random_tensor(d.random, shape, -bound, bound);
  Slot other = d.random.one_in(2) ? d.sketch.input(values) : d.sketch.constant(values);
  if (is_stored_transposed) other = d.sketch.call("transpose", [](Value v) { return move_axis(v, -1, -2); }, other);
  const Slot product = d.sketch.call("matmul", matmul, is_on_left ? x : other, is_on_left ? other : x);
  if (d.random.one_in(2)) return product;
  return d.sketch.sum(product, d.sketch.weights({d.shape(product).back()}, 12));
}

}  // namespace tercel::test

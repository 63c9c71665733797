#include <algorithm>
#include <cstdlib>

#include "differential/moves.hpp"

namespace tercel::test {
namespace {

Slot reshaped(Drawing& d, Slot x, const Dims& shape) {
  return d.sketch.call("reshape", [shape](Value v) { return reshape(v, shape); }, x);
}

Slot transposed(Drawing& d, Slot x, const Dims& order) {
  return d.sketch.call(text("transpose ", order), [order](Value v) { return transpose(v, order); }, x);
}

// `shape` with `axis` as two.
Dims factored(Drawing& d, Dims shape, int axis) {
  int64_t factor = d.random.between(2, 6);
  while (shape[axis] % factor != 0) --factor;
  shape[axis] /= factor;
  shape.insert(axis, factor);
  return shape;
}

}  // namespace

Slot reshaping(Drawing& d, Slot x) {
  Dims shape = d.shape(x);
  const int axis = d.any_axis(x);
  if (shape.rank() < 5 && (axis == 0 || d.random.one_in(2))) return reshaped(d, x, factored(d, shape, axis));
  shape[axis == 0 ? 1 : axis - 1] *= shape[axis];
  shape.erase(axis);
  return reshaped(d, x, shape);
}

Slot transposition(Drawing& d, Slot x) { return transposed(d, x, d.random.permutation(d.rank(x))); }

Slot slicing(Drawing& d, Slot x) {
  const int axis = d.likely_axis(x);
  const int64_t size = d.shape(x)[axis];
  const int64_t step = d.random.pick({1, 1, 1, 2, 3, -1, -2});
  const int64_t skipped = d.random.between(0, size / 3);
  const int64_t most = (size - skipped - 1) / std::abs(step) + 1;
  return d.sketch.sliced(x, axis, step > 0 ? skipped : size - 1 - skipped, d.random.between((most + 1) / 2, most),
                         step);
}

Slot broadcasting(Drawing& d, Slot x) {
  Dims shape = d.shape(x);
  if (shape.rank() < 5) {
    shape.insert(d.random.below(shape.rank() + 1), 1);
    x = reshaped(d, x, shape);
  }
  for (int64_t& size : shape) size = size == 1 ? d.random.between(1, 3) : size;
  return d.sketch.call("broadcast", [shape](Value v) { return broadcast(v, shape); }, x);
}

Slot padding(Drawing& d, Slot x) {
  Dims before = Dims::filled(d.rank(x), 0);
  Dims after = before;
  for (int64_t left = d.random.between(1, 2); left > 0; --left) {
    const int axis = d.likely_axis(x);
    const int64_t least = d.shape(x)[axis] > 2 ? -1 : 0;
    before[axis] = d.random.one_in(2) ? 0 : d.random.between(least, 3);
    after[axis] = d.random.between(least, axis == d.channel_axis(x) ? 16 : 3);
  }
  const std::string what = text("pad ", before, after);
  if (d.random.one_in(4)) {
    const int border = d.random.below(4);
    return d.sketch.call(
        text(what, " Border ", border), [=](Value v) { return pad(v, before, after, static_cast<Border>(border)); }, x);
  }
  if (d.random.one_in(5)) {
    const Slot fill = d.sketch.input(tensor_of({}, {1}, d.sketch.type(x)));
    return d.sketch.call(what, [=](Value v, Value scalar) { return pad(v, before, after, scalar); }, x, fill);
  }
  const double fill = d.random.pick({0, 0, 1});
  return d.sketch.call(text(what, " with ", fill), [=](Value v) { return pad(v, before, after, fill); }, x);
}

Slot gathering(Drawing& d, Slot x) {
  const int axis = d.any_axis(x);
  const int64_t size = d.shape(x)[axis];
  const Dims shape = d.random.dims(d.rank(x) < 5 && d.random.one_in(3) ? 2 : 1, 1, 4);
  Numbers indices(shape.count());
  for (double& index : indices) index = static_cast<double>(d.random.between(-size, size - 1));
  const Tensor tensor = tensor_of(shape, indices, d.random.pick({DType::int32, DType::int64}));
  return d.sketch.call(
      text("gather axis ", axis), [axis](Value v, Value i) { return gather(v, i, axis); }, x,
      d.random.one_in(2) ? d.sketch.input(tensor) : d.sketch.constant(tensor));
}

Slot concatenation(Drawing& d, Slot x) {
  const int axis = d.likely_axis(x);
  const auto with_size = [&](Slot y, int64_t size) {
    Dims shape = d.shape(y);
    shape[axis] = size;
    return shape;
  };
  const Tensor fresh = coarse_tensor(d.random, with_size(x, d.random.between(1, 5)), d.sketch.type(x));
  const Slot other = d.random.one_in(2) ? d.sketch.input(fresh) : d.sketch.constant(fresh);
  const bool is_float32 = d.sketch.type(x) == DType::float32;
  std::vector<Slot> fitting = {x, is_float32 ? d.sketch.call("/ 32", [](Value v) { return v / 32; }, other) : other};
  for (const Slot y : d.earlier) {
    if (d.sketch.type(y) == d.sketch.type(x) && d.rank(y) == d.rank(x) && with_size(y, 0) == with_size(x, 0))
      fitting.push_back(y);
  }
  std::vector<Slot> pieces(d.random.between(2, 4));
  for (Slot& piece : pieces) piece = d.random.pick(fitting);
  pieces[d.random.below(std::ssize(pieces))] = x;
  return d.sketch.joined(pieces, axis);
}

Slot channel_shuffle(Drawing& d, Slot x) {
  const int axis = d.channel_axis(x);
  const Slot groups = reshaped(d, x, factored(d, d.shape(x), axis));
  return reshaped(
      d, d.sketch.call("swap groups", [axis](Value v) { return move_axis(v, axis, axis + 1); }, groups), d.shape(x));
}

Slot split_and_join(Drawing& d, Slot x, Move move) {
  const int axis = d.likely_axis(x);
  const int64_t size = d.shape(x)[axis];
  std::vector<Slot> pieces;
  for (int64_t start = 0; start < size; start += d.shape(pieces.back())[axis]) {
    const Slot piece =
        d.sketch.sliced(x, axis, start, pieces.size() == 3 ? size - start : d.random.between(1, size - start));
    pieces.push_back(d.random.one_in(3) ? piece : move(d, piece));
    d.earlier.push_back(pieces.back());
  }
  if (d.random.one_in(3)) std::ranges::reverse(pieces);
  return d.sketch.joined(pieces, axis);
}

Slot empty_detour(Drawing& d, Slot x) {
  const int axis = d.any_axis(x);
  Dims shape = d.shape(x);
  shape[axis] = 0;
  const Slot source = d.random.one_in(2) ? d.sketch.input(shape) : d.sketch.sliced(x, axis, 0, 0);
  const Slot empty = d.sketch.call("softmax(relu(x))", [](Value v) { return softmax(max(v, 0.0), -1); }, source);
  const int kind = d.random.below(5);
  const auto identity = [=](Value v) { return reduce(v, static_cast<Reduction>(kind), {axis}); };
  d.sketch.output(d.random.one_in(2) ? empty : d.sketch.call(text("Reduction ", kind), identity, empty));
  return d.sketch.joined({empty, x, empty}, axis);
}

Slot data_dependent_pick(Drawing& d, Slot x) {
  const int axis = d.any_axis(x);
  const int64_t size = d.shape(x)[axis];
  Numbers mask(size);
  for (double& chosen : mask) chosen = d.random.below(3);
  mask[d.random.below(size)] = 1;
  const Slot places = d.sketch.call("non_zero", non_zero, d.sketch.input(tensor_of({size}, mask)));
  if (d.random.one_in(3)) {
    const Tensor flags = coarse_tensor(d.random, d.random.dims(d.random.below(3) + 1, 1, 3), DType::boolean);
    d.sketch.output(d.sketch.call("non_zero", non_zero, d.sketch.input(flags)));
  }
  return d.sketch.call(
      text("gather axis ", axis), [axis](Value v, Value i) { return gather(v, reshape(i, {-1}), axis); }, x, places);
}

Slot cropped_to(Drawing& d, Slot x, int64_t count) {
  for (Dims shape = d.shape(x); shape.count() > count; shape = d.shape(x)) {
    const int64_t* longest = std::ranges::max_element(shape);
    x = d.sketch.sliced(x, static_cast<int>(longest - shape.begin()), 0, *longest / 2);
  }
  return x;
}

}  // namespace tercel::test

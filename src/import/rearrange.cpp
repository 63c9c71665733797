#include "import/rearrange.hpp"

#include <algorithm>
#include <bitset>

#include "base/arithmetic.hpp"

namespace tercel {
namespace {

std::bitset<max_rank> axis_set(const Dims& axes, int rank) {
  std::bitset<max_rank> chosen;
  for (const int64_t axis : axes) chosen.set(normal_axis(axis, rank));
  return chosen;
}

void check_blocks(Value x, int64_t block) {
  if (x.rank() != 4) invalid_model("expected an image of rank 4, got ", x.shape());
  if (block < 1) invalid_model("the block size ", block, " is not positive");
}

}  // namespace

Dims axes_between(int first, int last) {
  Dims axes;
  for (int axis = first; axis < last; ++axis) axes.push_back(axis);
  return axes;
}

Value squeeze(Value x, const Dims& axes) {
  const auto dropped = axis_set(axes, x.rank());
  Dims shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (dropped[axis] && x.size(axis) != 1) invalid_model("axis ", axis, " of ", x.shape(), " does not have size 1");
    if (!dropped[axis]) shape.push_back(x.size(axis));
  }
  return reshape(x, shape);
}

Value squeeze_any(Value x, const Dims& axes) {
  Dims chosen = axes;
  for (int axis = 0; axes.rank() == 0 && axis < x.rank(); ++axis) {
    if (x.size(axis) == 1) chosen.push_back(axis);
  }
  return squeeze(x, chosen);
}

Value unsqueeze(Value x, const Dims& axes) {
  Dims shape = Dims::filled(x.rank() + axes.rank(), 1);
  const auto added = axis_set(axes, shape.rank());
  if (static_cast<int>(added.count()) != axes.rank()) invalid_model("the axes ", axes, " repeat");
  for (int axis = 0, source = 0; axis < shape.rank(); ++axis) {
    if (!added[axis]) shape[axis] = x.size(source++);
  }
  return reshape(x, shape);
}

Value extend_rank(Value x, int rank) { return unsqueeze(x, axes_between(x.rank(), rank)); }

Value flatten(Value x, int64_t axis) {
  const int first = axis == x.rank() ? x.rank() : normal_axis(axis, x.rank());
  return reshape(x, {x.shape().slice(0, first).count(), x.shape().slice(first, x.rank()).count()});
}

Value around_axis(Value x, int64_t axis) {
  const int along = normal_axis(axis, x.rank());
  return reshape(x, {x.shape().slice(0, along).count(), x.size(along), x.shape().slice(along + 1, x.rank()).count()});
}

Value clamped_slice(Value x, int64_t axis, int64_t start, int64_t stop, int64_t step) {
  if (step == 0) invalid_model("a slice's step is 0");
  const int64_t size = x.size(axis);
  const int64_t lowest = step < 0 ? -1 : 0;
  const auto position = [&](int64_t index) {
    return std::clamp(index < 0 ? index + size : index, lowest, size + lowest);
  };
  const int64_t direction = step < 0 ? -1 : 1;
  const int64_t distance = position(stop) - position(start);
  const int64_t count = distance * direction > 0 ? (distance - direction) / step + 1 : 0;
  return slice(x, axis, position(start), count, step);
}

Value reversed(Value x, int64_t axis) { return slice(x, axis, x.size(axis) - 1, x.size(axis), -1); }

Value windows(Value x, int64_t axis, int64_t size, int64_t step) {
  const int along = normal_axis(axis, x.rank());
  const int64_t count = size > x.size(along) ? 0 : (x.size(along) - size) / step + 1;
  Strided layout = Strided::dense(x.shape());
  layout.shape[along] = size;
  layout.shape.insert(along, count);
  layout.strides.insert(along, checked_multiply(layout.strides[along], count > 1 ? step : size));
  return x.builder().view(x, layout);
}

std::vector<Value> split(Value x, int64_t axis, std::span<const int64_t> sizes) {
  std::vector<Value> pieces;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    pieces.push_back(slice(x, axis, start, size));
    start += size;
  }
  if (start != x.size(axis)) invalid_model("the pieces cover only ", start, " along axis ", axis, " of ", x.shape());
  return pieces;
}

std::vector<Value> split_evenly(Value x, int64_t axis, int64_t pieces) {
  if (x.size(axis) % pieces != 0) invalid_model("axis ", axis, " of ", x.shape(), " does not divide by ", pieces);
  return split(x, axis, std::vector<int64_t>(pieces, x.size(axis) / pieces));
}

Value tile(Value x, const Dims& repeats) {
  if (repeats.rank() != x.rank()) invalid_model("the repeats ", repeats, " do not fit the shape ", x.shape());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] == 1) continue;
    Dims repeated = x.shape();
    repeated.insert(axis, repeats[axis]);
    Dims merged = x.shape();
    merged[axis] = checked_multiply(merged[axis], repeats[axis]);
    x = reshape(broadcast(unsqueeze(x, {axis}), repeated), merged);
  }
  return x;
}

Value depth_to_space(Value x, int64_t block, bool channel_major) {
  check_blocks(x, block);
  const Dims deep = x.shape();
  const int64_t channels = deep[3] / block / block;
  const Value blocks = channel_major ? move_axis(reshape(x, {deep[0], deep[1], deep[2], channels, block, block}), 3, 5)
                                     : reshape(x, {deep[0], deep[1], deep[2], block, block, channels});
  return reshape(move_axis(blocks, 3, 2), {deep[0], deep[1] * block, deep[2] * block, channels});
}

Value space_to_depth(Value x, int64_t block, bool channel_major) {
  check_blocks(x, block);
  const int64_t rows = x.size(1) / block;
  const int64_t columns = x.size(2) / block;
  const Value blocks = move_axis(reshape(x, {x.size(0), rows, block, columns, block, x.size(3)}), 2, 3);
  return reshape(channel_major ? move_axis(blocks, 5, 3) : blocks,
                 {x.size(0), rows, columns, x.size(3) * block * block});
}

}  // namespace tercel

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>

#include "base/arithmetic.hpp"
#include "graph/ops.hpp"

namespace tercel {
namespace {

// `x` as a view: its base and what it picks from that.
std::pair<Value, Strided> as_view(Value x) {
  const View* view = x.node().as<View>();
  return view ? std::pair(x.input(0), view->layout) : std::pair(x, Strided::dense(x.shape()));
}

// One view for both, if `second` goes on along `axis` where `first` ends: a split that is joined again.
Value rejoined(Value first, Value second, int axis) {
  auto [base, layout] = as_view(first);
  const auto [second_base, next] = as_view(second);
  if (base.id() != second_base.id()) return {};
  if (layout.shape[axis] == 1) layout.strides[axis] = next.offset - layout.offset;
  if (next.offset != layout.offset + layout.strides[axis] * layout.shape[axis]) return {};
  for (int i = 0; i < layout.rank(); ++i) {
    if (next.shape[i] > 1 && next.strides[i] != layout.strides[i]) return {};
  }
  layout.shape[axis] += next.shape[axis];
  return base.builder().view(base, layout);
}

// Constant `indices` into an axis of `size` as strides, if they can be. Exporters cut windows and frames like this.
std::optional<Strided> evenly_spaced(Value indices, int64_t size) {
  constexpr int64_t most_read = 4096;
  if (!indices.is_constant() || indices.count() == 0 || indices.count() > most_read) return std::nullopt;
  std::vector<int64_t> all = indices.integers();
  for (int64_t& index : all) {
    if (index < -size || index >= size) return std::nullopt;
    if (index < 0) index += size;
  }
  Strided picked = Strided::dense(indices.shape());
  picked.offset = all[0];
  for (int axis = 0; axis < picked.rank(); ++axis)
    picked.strides[axis] = picked.shape[axis] > 1 ? all[picked.strides[axis]] - all[0] : 0;
  Dims at = Dims::filled(picked.rank(), 0);
  for (const int64_t index : all) {
    if (index != picked.position(at)) return std::nullopt;
    advance(at, picked.shape);
  }
  return picked;
}

// Applies the negative amounts, and leaves zeros in their place.
Value cropped(Value x, Dims& before, Dims& after) {
  if (before.rank() != x.rank() || after.rank() != x.rank()) {
    invalid_model("the padding ", before, ", ", after, " does not fit the shape ", x.shape());
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t front = checked_multiply(std::min<int64_t>(before[axis], 0), -1);
    const int64_t left = checked_add(x.size(axis) - front, std::min<int64_t>(after[axis], 0));
    // A crop that passes the far end of x goes on into the padding there.
    const int64_t overshoot = left < 0 && checked_add(std::max(before[axis], after[axis]), left) >= 0 ? left : 0;
    x = slice(x, axis, front, left - overshoot);
    before[axis] = before[axis] > 0 ? before[axis] + overshoot : 0;
    after[axis] = after[axis] > 0 ? after[axis] + overshoot : 0;
  }
  return x;
}

// Which element of `size` stands at `position`, which may lie outside.
int64_t source_index(int64_t position, int64_t size, Border border) {
  if (border == Border::edge || size == 1) return std::clamp<int64_t>(position, 0, size - 1);
  const int64_t period = border == Border::wrap ? size : border == Border::reflect ? 2 * size - 2 : 2 * size;
  const int64_t phase = position - floor_div(position, period) * period;
  return phase < size ? phase : period - phase - (border == Border::symmetric ? 1 : 0);
}

}  // namespace

int normal_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) invalid_model("axis ", axis, " is out of range for rank ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Value reshape(Value x, Dims shape) {
  const Dims asked = shape;
  if (int64_t* open = std::find(shape.begin(), shape.end(), -1); open != shape.end()) {
    *open = 1;
    *open = x.count() / std::max<int64_t>(shape.count(), 1);
  }
  if (shape.count() != x.count()) invalid_model("cannot reshape ", x.shape(), " to ", asked);
  return x.builder().view(x, Strided::dense(shape));
}

Value transpose(Value x, const Dims& order) {
  Dims axes = Dims::filled(x.rank(), 0);
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::is_permutation(order.begin(), order.end(), axes.begin(), axes.end())) {
    invalid_model(order, " is no order of the axes of ", x.shape());
  }
  return x.builder().view(x, Strided::dense(x.shape()).transposed(order));
}

Value move_axis(Value x, int64_t from, int64_t to) {
  Dims order = Dims::filled(x.rank(), 0);
  std::iota(order.begin(), order.end(), 0);
  const int source = normal_axis(from, x.rank());
  order.erase(source);
  order.insert(normal_axis(to, x.rank()), source);
  return transpose(x, order);
}

Value broadcast(Value x, const Dims& shape) {
  if (broadcast_shapes(x.shape(), shape) != shape) invalid_model("cannot broadcast ", x.shape(), " to ", shape);
  const Dims strides = Strided::dense(x.shape()).strides;
  Strided layout{shape, Dims::filled(shape.rank(), 0)};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape()[axis] > 1) layout.strides[shape.rank() - x.rank() + axis] = strides[axis];
  }
  return x.builder().view(x, layout);
}

Value slice(Value x, int64_t axis, int64_t start, int64_t count, int64_t step) {
  const int along = normal_axis(axis, x.rank());
  const auto inside = [&](int64_t index) { return index >= 0 && index < x.shape()[along]; };
  if (count < 0 || (count > 0 && !(inside(start) && inside(checked_add(start, checked_multiply(count - 1, step)))))) {
    invalid_model(count, " elements from ", start, " in steps of ", step, " leave axis ", along, " of ", x.shape());
  }
  Strided layout = Strided::dense(x.shape());
  layout.shape[along] = count;
  if (count > 0) layout.offset = start * layout.strides[along];
  if (count > 1) layout.strides[along] *= step;
  return x.builder().view(x, layout);
}

Value concat(std::span<const Value> pieces, int64_t axis) {
  if (pieces.empty()) invalid_model("there is nothing to concatenate");
  const Value first = pieces[0];
  const int along = normal_axis(axis, first.rank());
  Dims shape = first.shape();
  int64_t total = 0;
  std::vector<Value> kept;
  for (const Value piece : pieces) {
    if (piece.rank() == first.rank()) shape[along] = piece.shape()[along];
    if (piece.type() != first.type() || piece.shape() != shape) {
      invalid_model("cannot concatenate ", first.type(), first.shape(), " and ", piece.type(), piece.shape(),
                    " along axis ", along);
    }
    total = checked_add(total, shape[along]);
    if (piece.count() == 0) continue;
    if (const Value both = kept.empty() ? Value() : rejoined(kept.back(), piece, along)) {
      kept.back() = both;
    } else {
      kept.push_back(piece);
    }
  }
  shape[along] = total;
  return kept.size() == 1 ? kept[0] : first.builder().add(Concat{along}, first.type(), shape, kept);
}

Value pad(Value x, const Dims& before, const Dims& after, Operand fill) {
  Dims front = before;
  Dims back = after;
  x = cropped(x, front, back);
  Dims shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis)
    shape[axis] = checked_add(shape[axis], checked_add(front[axis], back[axis]));
  if (shape == x.shape()) return x;
  const Value scalar = fill.is_number ? x.builder().scalar(fill.number, x.type()) : reshape(fill.value, {});
  if (scalar.type() != x.type()) invalid_model("cannot pad ", x.type(), " with ", scalar.type());
  if (x.count() == 0) return broadcast(scalar, shape);
  return x.builder().add(Pad{front}, x.type(), shape, std::array{x, scalar});
}

Value pad(Value x, const Dims& before, const Dims& after, Border border) {
  Dims front = before;
  Dims back = after;
  x = cropped(x, front, back);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = x.size(axis);
    if (front[axis] == 0 && back[axis] == 0) continue;
    if (size == 0) invalid_model("axis ", axis, " of ", x.shape(), " has no border to repeat");
    const int64_t end = checked_add(size, back[axis]);
    if (border != Border::edge && size > 1 && std::max(front[axis], back[axis]) / size > 1024) {
      unsupported("the padding ", before, ", ", after, " repeats ", x.shape(), " more than 1024 times");
    }
    // Each stretch over which the source index moves evenly is one slice.
    std::vector<Value> pieces;
    for (int64_t at = -front[axis]; at < end;) {
      const int64_t first = source_index(at, size, border);
      const int64_t step = at == 0 ? 1 : std::clamp<int64_t>(source_index(at + 1, size, border) - first, -1, 1);
      const int64_t limit = (at < 0 ? 0 : end) - at;
      const bool repeats = at != 0 && (border == Border::edge || size == 1);
      int64_t count = repeats ? limit : at == 0 ? size : 1;
      while (at != 0 && count < limit && source_index(at + count, size, border) == first + count * step) ++count;
      pieces.push_back(slice(x, axis, first, count, repeats ? 0 : step));
      at += count;
    }
    x = concat(pieces, axis);
  }
  return x;
}

Value gather(Value x, Value indices, int64_t axis) {
  const int along = normal_axis(axis, x.rank());
  Dims shape = x.shape();
  shape.erase(along);
  for (int i = 0; i < indices.rank(); ++i) shape.insert(along + i, indices.shape()[i]);
  if (const auto picked = evenly_spaced(indices, x.size(along))) {
    Strided layout = Strided::dense(x.shape());
    const int64_t stride = layout.strides[along];
    layout.strides.erase(along);
    for (int i = 0; i < indices.rank(); ++i) layout.strides.insert(along + i, picked->strides[i] * stride);
    return x.builder().view(x, {shape, layout.strides, picked->offset * stride});
  }
  return x.builder().add(Gather{along}, x.type(), shape, std::array{x, cast(indices, DType::int64)});
}

Value scatter(Value x, Value indices, Value updates, Op combine) {
  Dims wanted = x.shape();
  if (wanted.rank() > 0) wanted[0] = indices.count();
  if (x.rank() == 0 || indices.rank() != 1 || updates.type() != x.type() || updates.shape() != wanted) {
    invalid_model("cannot scatter ", updates.type(), updates.shape(), " by ", indices.shape(), " into ", x.type(),
                  x.shape());
  }
  if (updates.count() == 0) return x;
  return x.builder().add(Scatter{combine}, x.type(), x.shape(), std::array{x, cast(indices, DType::int64), updates});
}

Value non_zero(Value x) {
  const Value mask = cast(x, DType::boolean);
  const int64_t count = reduce(reshape(cast(mask, DType::int64), {x.count()}), Reduction::sum, {0}).integers()[0];
  return x.builder().add(NonZero{}, DType::int64, {count, x.rank()}, std::array{mask});
}

}  // namespace tercel

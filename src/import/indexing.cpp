#include "import/indexing.hpp"

#include <array>
#include <optional>
#include <vector>

#include "base/error.hpp"
#include "import/numbers.hpp"
#include "import/rearrange.hpp"
#include "tensor/element.hpp"

namespace tercel {
namespace {

// [count]: 0, stride and so on.
Value multiples(Builder& builder, int64_t count, int64_t stride) {
  return counting(builder, count, DType::int64) * static_cast<double>(stride);
}

Value as_indices(Value indices) {
  if (is_float(indices.type())) invalid_model("expected integer indices, got ", indices.type());
  return cast(indices, DType::int64);
}

// Each index times `stride`. Looking that up wraps and checks the indices in one step.
Value offsets(Value indices, int64_t size, int64_t stride) {
  return gather(multiples(indices.builder(), size, stride), as_indices(indices), 0);
}

// x with its first `rank` axes as one.
Value as_rows(Value x, int rank) {
  Dims shape = x.shape().slice(rank, x.rank());
  shape.insert(0, x.shape().slice(0, rank).count());
  return reshape(x, shape);
}

// How many axes of x, those of the batch included, the coordinates in `indices` stand for.
int indexed_rank(Value x, Value indices, int64_t batch_rank) {
  const auto shared = static_cast<int>(batch_rank);
  if (batch_rank < 0 || batch_rank >= indices.rank() || indices.size(-1) > x.rank() - batch_rank ||
      x.shape().slice(0, shared) != indices.shape().slice(0, shared)) {
    invalid_model("the indices ", indices.shape(), " do not fit ", x.shape(), " with ", batch_rank, " batch axes");
  }
  return shared + static_cast<int>(indices.size(-1));
}

// The row of `as_rows` that each set of coordinates names, where `sizes` are the merged axes.
Value row_numbers(Value indices, const Dims& sizes, int batch_rank) {
  if (sizes.rank() == 1 && batch_rank == 0) return squeeze(indices, {-1});
  const Dims strides = Strided::dense(sizes).strides;
  const Dims batch = sizes.slice(0, batch_rank);
  Value rows = extend_rank(
      reshape(multiples(indices.builder(), batch.count(), sizes.slice(batch_rank, sizes.rank()).count()), batch),
      indices.rank() - 1);
  for (int axis = batch_rank; axis < sizes.rank(); ++axis) {
    const Value along = offsets(squeeze(slice(indices, -1, axis - batch_rank, 1), {-1}), sizes[axis], strides[axis]);
    rows = axis == 0 ? along : rows + along;
  }
  return broadcast(rows, indices.shape().slice(0, indices.rank() - 1));
}

struct Box {
  Dims corner;
  Dims sizes;
};

// The box within `shape`, if the constant coordinates go through all of one in order.
std::optional<Box> as_box(Value indices, const Dims& shape) {
  if (!indices.is_constant() || indices.count() == 0) return std::nullopt;
  const std::vector<int64_t> all = indices.integers();
  const auto depth = static_cast<int>(indices.size(-1));
  const auto coordinate = [&](size_t first, int axis) {
    return all[first + axis] < 0 ? all[first + axis] + shape[axis] : all[first + axis];
  };
  Box box{Dims::filled(shape.rank(), 0), shape};
  for (int axis = 0; axis < depth; ++axis) {
    const int64_t last = coordinate(all.size() - depth, axis);
    box.corner[axis] = coordinate(0, axis);
    if (box.corner[axis] < 0 || last < box.corner[axis] || last >= shape[axis]) return std::nullopt;
    box.sizes[axis] = last - box.corner[axis] + 1;
  }
  const Dims indexed = box.sizes.slice(0, depth);
  if (indexed.count() != indices.count() / depth) return std::nullopt;
  Dims at = Dims::filled(depth, 0);
  for (size_t first = 0; first < all.size(); first += depth, advance(at, indexed)) {
    for (int axis = 0; axis < depth; ++axis) {
      if (coordinate(first, axis) != box.corner[axis] + at[axis]) return std::nullopt;
    }
  }
  return box;
}

// x with `patch` at `corner`. The two already agree in size before `axis`.
Value patched(Value x, Value patch, const Dims& corner, int axis = 0) {
  if (axis == x.rank()) return patch;
  const int64_t end = corner[axis] + patch.size(axis);
  const Value middle = patched(slice(x, axis, corner[axis], patch.size(axis)), patch, corner, axis + 1);
  return concat(std::array{slice(x, axis, 0, corner[axis]), middle, slice(x, axis, end, x.size(axis) - end)}, axis);
}

// The part of x that `indices` can reach, if each picks an element along `axis`.
Value reached_by(Value x, Value indices, int axis) {
  Value part = x;
  for (int i = 0; i < x.rank(); ++i) {
    if (indices.rank() != x.rank() || (i != axis && indices.size(i) > x.size(i))) {
      invalid_model("the indices ", indices.shape(), " do not fit ", x.shape());
    }
    if (i != axis) part = slice(part, i, 0, indices.size(i));
  }
  return part;
}

// The position in dense x that each index names.
Value element_numbers(Value x, Value indices, int64_t axis) {
  const int along = normal_axis(axis, x.rank());
  const Dims sizes = reached_by(x, indices, along).shape();
  const Dims strides = Strided::dense(x.shape()).strides;
  Value others = x.builder().scalar(0, DType::int64);
  for (int i = 0; i < x.rank(); ++i) {
    if (i != along) others = others + extend_rank(multiples(x.builder(), sizes[i], strides[i]), x.rank() - i);
  }
  return offsets(indices, x.size(along), strides[along]) + others;
}

}  // namespace

Value gather_nd(Value x, Value indices, int64_t batch_rank) {
  const int rank = indexed_rank(x, indices, batch_rank);
  return gather(as_rows(x, rank), row_numbers(indices, x.shape().slice(0, rank), static_cast<int>(batch_rank)), 0);
}

Value scatter_nd(Value x, Value indices, Value updates, Op combine) {
  const int rank = indexed_rank(x, indices, 0);
  Dims wanted = indices.shape().slice(0, indices.rank() - 1);
  for (int axis = rank; axis < x.rank(); ++axis) wanted.push_back(x.size(axis));
  if (updates.shape() != wanted || updates.type() != x.type()) {
    invalid_model("expected updates of ", x.type(), wanted, ", got ", updates.type(), updates.shape());
  }
  if (const auto box = combine == Op::input ? as_box(indices, x.shape()) : std::nullopt) {
    return patched(x, reshape(updates, box->sizes), box->corner);
  }
  const Value rows = flat(row_numbers(indices, x.shape().slice(0, rank), 0));
  return reshape(scatter(as_rows(x, rank), rows, as_rows(updates, indices.rank() - 1), combine), x.shape());
}

Value gather_in_batches(Value x, Value indices, int64_t axis, int64_t batch_rank) {
  if (batch_rank == 0) return gather(x, indices, axis);
  const int along = normal_axis(axis, x.rank());
  const auto shared = static_cast<int>(batch_rank);
  if (batch_rank < 0 || batch_rank > std::min(along, indices.rank()) ||
      x.shape().slice(0, shared) != indices.shape().slice(0, shared)) {
    invalid_model("the indices ", indices.shape(), " and ", x.shape(), " do not share ", batch_rank,
                  " axes before axis ", along);
  }
  const Dims outer = x.shape().slice(0, along);
  const Value within = unsqueeze(offsets(indices, x.size(along), 1), axes_between(shared, along));
  const Value starts = reshape(multiples(x.builder(), outer.count(), x.size(along)), outer);
  return gather(as_rows(x, along + 1), extend_rank(starts, within.rank()) + within, 0);
}

Value gather_elements(Value x, Value indices, int64_t axis) {
  const int along = normal_axis(axis, x.rank());
  return x.builder().add(Gather{along, true}, x.type(), indices.shape(),
                         std::array{reached_by(x, indices, along), as_indices(indices)});
}

Value scatter_elements(Value x, Value indices, Value updates, int64_t axis, Op combine) {
  if (updates.shape() != indices.shape()) {
    invalid_model("the updates ", updates.shape(), " do not fit the indices ", indices.shape());
  }
  return reshape(scatter(flat(x), flat(element_numbers(x, indices, axis)), flat(updates), combine), x.shape());
}

Value scatter_rows(Value x, Value indices, Value updates) {
  const int rank = indices.rank();
  if (rank > x.rank()) invalid_model("the indices ", indices.shape(), " do not fit ", x.shape());
  const Value rows = element_numbers(zeros(x.builder(), x.shape().slice(0, rank)), indices, -1);
  return reshape(scatter(as_rows(x, rank), flat(rows), as_rows(updates, rank)), x.shape());
}

Value one_hot(Value indices, int64_t depth, int64_t axis) {
  if (depth < 0) invalid_model("the depth ", depth, " is negative");
  const Value column = unsqueeze(indices, {axis});
  const Value classes = counting(indices.builder(), depth, indices.type());
  return equal(column, extend_rank(classes, column.rank() - normal_axis(axis, column.rank())));
}

Value reverse_sequences(Value x, Value lengths, int64_t time_axis, int64_t batch_axis) {
  const int time = normal_axis(time_axis, x.rank());
  const int batch = normal_axis(batch_axis, x.rank());
  if (time == batch || lengths.shape() != Dims{x.size(batch)}) {
    invalid_model("the lengths ", lengths.shape(), " do not fit ", x.shape(), " with time on axis ", time,
                  " and the batch on axis ", batch);
  }
  const Value steps = counting(x.builder(), x.size(time), DType::int64);
  const Value mirrored = unsqueeze(cast(lengths, DType::int64), {1}) - 1.0 - steps;
  const Value sources = select(less(mirrored, 0.0), steps, mirrored);
  return move_axis(gather_in_batches(move_axis(x, batch, 0), sources, time + (time < batch ? 1 : 0), 1), 0, batch);
}

Distinct unique(Value x, int64_t axis, bool is_sorted) {
  constexpr int64_t widest = 4096;
  Builder& builder = x.builder();
  const Value rows = flatten(move_axis(x, axis, 0), 1);
  const int64_t count = rows.size(0);
  Value order = counting(builder, count, DType::int64);
  if (count == 0) return {order, order, order};
  if (rows.size(1) > widest) unsupported("slices of more than ", widest, " elements cannot be compared");
  const auto ascending = [](Value list) { return sorted_positions(list, 0, list.count(), false); };
  // Sorting is stable, so the first column, which is sorted last, decides.
  for (int64_t column = rows.size(1) - 1; column >= 0; --column) {
    order = gather(order, ascending(gather(flat(slice(rows, 1, column, 1)), order, 0)), 0);
  }
  const Value sorted = gather(rows, order, 0);
  const Value repeats =
      reduce(equal(slice(sorted, 0, 1, count - 1), slice(sorted, 0, 0, count - 1)), Reduction::min, {1});
  const Value begins = pad(logical_not(flat(repeats)), {1}, {0}, 1.0);
  const Value starts = flat(non_zero(begins));
  const Distinct found{gather(order, starts, 0),
                       scatter(order, order, running_sum(cast(begins, DType::int64), 0) - 1.0),
                       pad(starts, {-1}, {1}, static_cast<double>(count)) - starts};
  if (is_sorted) return found;
  const Value as_met = ascending(found.firsts);
  return {gather(found.firsts, as_met, 0), gather(ascending(as_met), found.numbers, 0),
          gather(found.counts, as_met, 0)};
}

}  // namespace tercel

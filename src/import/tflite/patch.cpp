// The operators that come from StableHLO and work on boxes of any rank within a tensor.
#include <algorithm>
#include <array>

#include "base/arithmetic.hpp"
#include "import/numbers.hpp"
#include "import/padding.hpp"
#include "import/rearrange.hpp"
#include "import/tflite/quantized.hpp"
#include "import/tflite/reduce.hpp"

namespace tercel::tflite {
namespace {

bool contains(const Dims& list, int64_t number) { return std::ranges::count(list, number) > 0; }

void expect_rank(Value x, std::initializer_list<Dims> lists) {
  for (const Dims& list : lists) {
    if (list.rank() != x.rank()) invalid_model(list, " does not have a number for each axis of ", x.shape());
  }
}

// Boxes of `sizes` in x, whose corners are the rows of `starts` along `axes`, and 0 along the others. A box that sticks
// out is moved inside if `clamps`, and otherwise cut.
class Patches {
 public:
  Patches(Value x, Value starts, const Dims& axes, const Dims& sizes, bool clamps)
      : x_(x), rank_(x.rank()), clamps_(clamps) {
    expect_rank(x, {sizes});
    if (starts.size(1) != axes.rank() || !std::ranges::equal(sizes, x.shape(), std::less_equal()) ||
        !std::ranges::all_of(axes, [&](int64_t axis) { return axis >= 0 && axis < x.rank(); })) {
      invalid_model("boxes of ", sizes, " at ", starts.shape(), " along ", axes, " do not fit ", x.shape());
    }
    while (rank_ > 0 && sizes[rank_ - 1] == x.size(rank_ - 1) && (clamps || !contains(axes, rank_ - 1))) --rank_;
    rows_ = zeros(x.builder(), {starts.size(0)}, DType::int64);
    for (int axis = 0; axis < rank_; ++axis) {
      const auto length = static_cast<double>(x.size(axis));
      Value at = counting(x.builder(), sizes[axis], DType::int64);
      if (const int64_t column = std::ranges::find(axes, axis) - axes.begin(); column < axes.rank()) {
        const Value start = extend_rank(cast(slice(starts, 1, column, 1), DType::int64), axis + 2);
        at = at +
             (clamps ? clamp(start, 0.0, length - static_cast<double>(sizes[axis])) : clamp(start, -length, length));
      }
      const Value outer = unsqueeze(rows_, {-1});
      rows_ = outer * length + at;
      if (!clamps) rows_ = select(min(less_equal(0.0, min(outer, at)), less(at, length)), rows_, -1.0);
    }
  }

  // The elements of each box in turn.
  Value read() const { return gather(as_rows(x_, x_.shape().slice(0, rank_).count()), rows_, 0); }

  // x, with `updates` in the order that `read` gives.
  Value written(Value updates, Op combine) const {
    const int64_t count = x_.shape().slice(0, rank_).count();
    // What is cut goes to a spare last row.
    const Value all = pad(as_rows(x_, count), {0, 0}, {clamps_ ? 0 : 1, 0}, 0.0);
    const Value result = scatter(all, flat(rows_), as_rows(updates, rows_.count()), combine);
    return reshape(slice(result, 0, 0, count), x_.shape());
  }

 private:
  Value as_rows(Value any, int64_t count) const {
    return reshape(any, {count, x_.shape().slice(rank_, x_.rank()).count()});
  }

  Value x_;
  // The boxes span all later axes of x, which so make a row.
  int rank_;
  bool clamps_;
  // [boxes, sizes before `rank_`...]: their numbers, or -1.
  Value rows_;
};

Value update_slice(const Inputs& in) {
  const Dims axes = axes_between(0, in[0].rank());
  return Patches(in[0], reshape(in[2], {1, axes.rank()}), axes, in[1].shape(), true).written(in[1], Op::input);
}

// How StableHLO's gather and scatter lay out boxes: `box_axes` count within one, and the other axes count the boxes.
struct BoxLayout {
  Dims box_axes;
  // Axes of x along which a box has size 1, and no axis.
  Dims dropped_axes;
  Dims start_axes;
  // The axis of the indices that holds a corner. If they lack it, each is a corner.
  int64_t corner_axis;

  // [boxes..., corner].
  Value corners(Value indices) const {
    return corner_axis == indices.rank() ? unsqueeze(indices, {-1}) : move_axis(indices, corner_axis, -1);
  }

  // The axes that count boxes, and then `box_axes`.
  Dims order(int rank) const {
    Dims axes;
    for (int axis = 0; axis < rank; ++axis) {
      if (!contains(box_axes, axis)) axes.push_back(axis);
    }
    for (const int64_t axis : box_axes) axes.push_back(axis);
    if (axes.rank() != rank) invalid_model("the axes ", box_axes, " do not fit rank ", rank);
    return axes;
  }
};

Lowering stablehlo_gather(Node& node) {
  node.options(second_options + 16, {"offset_dims", "collapsed_slice_dims", "start_index_map", "index_vector_dim",
                                     "slice_sizes", "indices_are_sorted"});
  const BoxLayout layout{node.dims("offset_dims"), node.dims("collapsed_slice_dims"), node.dims("start_index_map"),
                         node.scalar<int64_t>("index_vector_dim")};
  return [layout, sizes = node.dims("slice_sizes")](const Inputs& in) {
    const Value corners = layout.corners(in[1]);
    Dims shape = corners.shape().slice(0, corners.rank() - 1);
    for (int axis = 0; axis < sizes.rank(); ++axis) {
      if (!contains(layout.dropped_axes, axis)) shape.push_back(sizes[axis]);
    }
    const Dims order = layout.order(shape.rank());
    const Patches patches(in[0], flatten(corners, -1), layout.start_axes, sizes, true);
    return transpose(reshape(patches.read(), shape), inverse(order));
  };
}

Op combiner_in(const Node& node, std::string_view option) {
  const std::string_view type = node.file().combiner(node.scalar<uint32_t>(option));
  if (type.empty()) return Op::input;
  if (type == "STABLEHLO_ADD") return Op::add;
  if (type == "STABLEHLO_MULTIPLY") return Op::multiply;
  if (type == "STABLEHLO_MAXIMUM" || type == "LOGICAL_OR") return Op::max;
  if (type == "STABLEHLO_MINIMUM" || type == "LOGICAL_AND") return Op::min;
  unsupported("combining elements by ", type, " is not supported");
}

Lowering stablehlo_scatter(Node& node) {
  node.options(second_options + 7,
               {"indices_are_sorted", "update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims",
                "index_vector_dim", "unique_indices", "computation"});
  const BoxLayout layout{node.dims("update_window_dims"), node.dims("inserted_window_dims"),
                         node.dims("scatter_dims_to_operand_dims"), node.scalar<int64_t>("index_vector_dim")};
  return [layout, combine = combiner_in(node, "computation")](const Inputs& in) {
    const Value updates = transpose(in[2], layout.order(in[2].rank()));
    Dims sizes = updates.shape().slice(updates.rank() - layout.box_axes.rank(), updates.rank());
    for (const int64_t axis : layout.dropped_axes) sizes.insert(normal_axis(axis, sizes.rank() + 1), 1);
    return Patches(in[0], flatten(layout.corners(in[1]), -1), layout.start_axes, sizes, false)
        .written(updates, combine);
  };
}

// x with its elements `steps` apart, and `fill` between them.
Value dilated(Value x, const Dims& steps, Value fill) {
  expect_rank(x, {steps});
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t step = window_number("the dilation", steps[axis]);
    if (step == 1 || x.size(axis) == 0) continue;
    Dims shape = x.shape();
    shape[axis] = checked_multiply(shape[axis], step);
    const Value spaced = pad(unsqueeze(around_axis(x, axis), {2}), {0, 0, 0, 0}, {0, 0, step - 1, 0}, fill);
    x = slice(reshape(spaced, shape), axis, 0, shape[axis] - step + 1);
  }
  return x;
}

// A negative amount crops, even into the padding at the other end.
Value framed(Value x, const Dims& before, const Dims& after, Value fill) {
  expect_rank(x, {before, after});
  const auto bounded = [](Dims amounts, int64_t low, int64_t high) {
    for (int64_t& amount : amounts) amount = std::clamp(amount, low, high);
    return amounts;
  };
  x = pad(x, bounded(before, 0, INT64_MAX), bounded(after, 0, INT64_MAX), fill);
  return pad(x, bounded(before, INT64_MIN, 0), bounded(after, INT64_MIN, 0), fill);
}

Lowering stablehlo_pad(Node& node) {
  node.options(second_options + 10, {"low", "high", "interior"});
  Dims steps = node.dims("interior");
  for (int64_t& step : steps) step = checked_add(step, 1);
  return [steps, before = node.dims("low"), after = node.dims("high")](const Inputs& in) {
    return framed(dilated(in[0], steps, in[1]), before, after, in[1]);
  };
}

// One axis at a time.
Value reduce_windows(Value x, Value first, Op combine, const Dims& sizes, const Dims& strides, const Dims& dilations) {
  expect_rank(x, {sizes, strides, dilations});
  const Reduction kind = combine == Op::add        ? Reduction::sum
                         : combine == Op::multiply ? Reduction::product
                         : combine == Op::min      ? Reduction::min
                                                   : Reduction::max;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const WindowAxis window{window_number("the size", sizes[axis]), window_number("the stride", strides[axis]),
                            window_number("the dilation", dilations[axis])};
    const Value taps =
        slice(windows(x, axis, window.reach(), window.stride), axis + 1, 0, window.size, window.dilation);
    x = squeeze(plain_reduce(taps, kind, {axis + 1}), {axis + 1});
  }
  return apply(combine, x, reshape(first, {}));
}

Lowering reduce_window(Node& node) {
  node.options(second_options + 20, {"function"});
  const Op combine = node.choice("function", {Op::input, Op::add, Op::multiply, Op::min, Op::max, Op::min, Op::max});
  if (combine == Op::input) invalid_model("the function is missing");
  return [combine](const Inputs& in) {
    return reduce_windows(in[0], in[1], combine, read_dims(in[2]), read_dims(in[3]), read_dims(in[4]));
  };
}

Lowering stablehlo_reduce_window(Node& node) {
  node.options(second_options + 13, {"sizes", "strides", "base_dilations", "dilations", "padding", "body"});
  const Op combine = combiner_in(node, "body");
  if (combine == Op::input) unsupported("a body without an operator is not supported");
  const Dims sizes = node.dims("sizes");
  const auto or_ones = [&](const Dims& list) { return list.rank() > 0 ? list : Dims::filled(sizes.rank(), 1); };
  auto padding = node.vector<int64_t>("padding");
  if (padding.empty()) padding.resize(size_t{2} * sizes.rank());
  std::array<Dims, 2> ends;
  for (size_t i = 0; i < padding.size(); ++i) ends[i % 2].push_back(padding[i]);
  return [=, strides = or_ones(node.dims("strides")), steps = or_ones(node.dims("base_dilations")),
          dilations = or_ones(node.dims("dilations"))](const Inputs& in) {
    const Value x = framed(dilated(in[0], steps, in[1]), ends[0], ends[1], in[1]);
    return reduce_windows(x, in[1], combine, sizes, strides, dilations);
  };
}

}  // namespace

Operators patch_operators() {
  return {
      on_integers({"DILATE", 3, 3, [](const Inputs& in) { return dilated(in[0], read_dims(in[1]), in[2]); }}),
      on_integers({"DYNAMIC_UPDATE_SLICE", 3, 3, update_slice}),
      through_doubles({"REDUCE_WINDOW", 5, 5, reduce_window}),
      on_integers({"STABLEHLO_GATHER", 2, 2, stablehlo_gather}),
      on_integers({"STABLEHLO_PAD", 2, 2, stablehlo_pad}),
      through_doubles({"STABLEHLO_REDUCE_WINDOW", 2, 2, stablehlo_reduce_window}),
      through_doubles({"STABLEHLO_SCATTER", 3, 3, stablehlo_scatter}),
  };
}

}  // namespace tercel::tflite

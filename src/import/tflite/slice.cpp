// Operators that pick some of a tensor's elements.
#include <algorithm>
#include <bitset>
#include <numeric>

#include "base/arithmetic.hpp"
#include "import/indexing.hpp"
#include "import/numbers.hpp"
#include "import/rearrange.hpp"
#include "import/tflite/signal.hpp"
#include "tensor/element.hpp"

namespace tercel::tflite {
namespace {

// A size of -1 reaches to the end.
Value sized_slice(const Inputs& in) {
  Value x = in[0];
  const std::vector<int64_t> starts = read_integers(in[1], x.rank());
  const std::vector<int64_t> sizes = read_integers(in[2], x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (starts[axis] < 0) invalid_model("the start ", starts[axis], " is negative");
    x = slice(x, axis, starts[axis], sizes[axis] == -1 ? x.size(axis) - starts[axis] : sizes[axis]);
  }
  return x;
}

// NumPy's indexing. Bit i of a mask says what the i-th index is, if not a plain start:stop:step.
struct StridedSlice {
  std::bitset<max_rank> open_start, open_stop, ellipsis, new_axis, single;
  bool stop_is_relative;

  Value operator()(const Inputs& in) const {
    Value x = in[0];
    const Dims starts = read_dims(in[1]);
    const std::vector<int64_t> stops = read_integers(in[2], starts.rank());
    const std::vector<int64_t> steps = read_integers(in[3], starts.rank());
    int axis = 0;
    for (int i = 0; i < starts.rank(); ++i) {
      if (ellipsis[i]) {
        int axes_after = 0;
        for (int later = i + 1; later < starts.rank(); ++later) axes_after += new_axis[later] ? 0 : 1;
        axis = std::max(axis, x.rank() - axes_after);
      } else if (new_axis[i]) {
        x = unsqueeze(x, {axis++});
      } else if (single[i]) {
        const int64_t index = open_start[i] ? 0 : starts[i];
        x = squeeze(slice(x, axis, index < 0 ? index + x.size(axis) : index, 1), {axis});
      } else {
        x = stepped(x, axis++, i, starts[i], stops[i], steps[i]);
      }
    }
    return x;
  }

  Value stepped(Value x, int axis, int i, int64_t start, int64_t stop, int64_t step) const {
    if (open_start[i]) start = step > 0 ? 0 : -1;
    if (stop_is_relative) stop = checked_add(stop, start < 0 ? start + x.size(axis) : start);
    if (open_stop[i]) stop = step > 0 ? INT64_MAX : INT64_MIN;
    return clamped_slice(x, axis, start, stop, step);
  }
};

Lowering strided_slice(Node& node) {
  node.options(32, {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask", "offset"});
  const auto mask = [&](std::string_view name) {
    return std::bitset<max_rank>(static_cast<uint32_t>(node.integer(name)));
  };
  if (mask("ellipsis_mask").count() > 1) invalid_model("ellipsis_mask has more than one bit");
  return StridedSlice{mask("begin_mask"),    mask("end_mask"),         mask("ellipsis_mask"),
                      mask("new_axis_mask"), mask("shrink_axis_mask"), node.flag("offset")};
}

Value reverse(Value x, Value axes) {
  for (const int64_t axis : read_dims(axes)) x = reversed(x, axis);
  return x;
}

// The number of outputs, which the option `name` repeats.
int64_t piece_count(Node& node, std::string_view name) {
  const int64_t pieces = node.output_count();
  if (node.integer(name) != pieces) invalid_model(name, " differs from the ", pieces, " outputs");
  return pieces;
}

Lowering even_split(Node& node) {
  node.options(35, {"num_splits"});
  return [pieces = piece_count(node, "num_splits")](const Inputs& in) {
    return split_evenly(in[1], read_integer(in[0]), pieces);
  };
}

// One size may be -1, for the rest.
Lowering sized_split(Node& node) {
  node.options(79, {"num_splits"});
  return [pieces = piece_count(node, "num_splits")](const Inputs& in) {
    std::vector<int64_t> sizes = read_integers(in[1], pieces);
    const int64_t axis = read_integer(in[2]);
    if (const auto open = std::find(sizes.begin(), sizes.end(), -1); open != sizes.end()) {
      *open = 0;
      const int64_t taken = std::accumulate(sizes.begin(), sizes.end(), int64_t{0}, checked_add);
      *open = in[0].size(axis) - std::max<int64_t>(taken, 0);
    }
    return split(in[0], axis, sizes);
  };
}

Lowering unpack(Node& node) {
  node.options(64, {"num", "axis"});
  return [count = piece_count(node, "num"), axis = node.integer("axis")](const Inputs& in) {
    std::vector<Value> pieces = split_evenly(in[0], axis, count);
    for (Value& piece : pieces) piece = squeeze(piece, {axis});
    return pieces;
  };
}

Lowering read_gather(Node& node) {
  node.options(23, {"axis", "batch_dims"});
  return [axis = node.integer("axis"), batch_rank = node.integer("batch_dims")](const Inputs& in) {
    return gather_in_batches(in[0], in[1], axis, batch_rank < 0 ? batch_rank + in[1].rank() : batch_rank);
  };
}

// Only the rows that are picked are converted, each with its own scale if it has one.
Lowering embedding_lookup(Node& node) {
  return [codings = node.codings(), is_real = is_float(node.output_type())](const Inputs& in) {
    const Quantized rows = rearranged(
        codings.input(in, 1), [&](Value x) { return x.id() == in[1].id() || x.size(0) > 1 ? gather(x, in[0], 0) : x; });
    return codings.inputs[1] && (is_real || codings.outputs[0]) ? requantize(rows, codings.target(in)) : rows.integers;
  };
}

}  // namespace

Operators slice_operators() {
  return {
      {"EMBEDDING_LOOKUP", 2, 2, embedding_lookup},
      on_parts({"GATHER", 2, 2, read_gather}),
      {"GATHER_ND", [](Value x, Value indices) { return gather_nd(x, indices); }},
      on_parts({"REVERSE_V2", reverse}),
      on_parts({"SLICE", 3, 3, sized_slice}),
      on_parts({"SPLIT", 2, 2, even_split}),
      on_parts({"SPLIT_V", 3, 3, sized_split}),
      on_parts({"STRIDED_SLICE", 4, 4, strided_slice}),
      on_parts({"UNPACK", 1, 1, unpack}),
      {"WHERE", non_zero},
  };
}

}  // namespace tercel::tflite

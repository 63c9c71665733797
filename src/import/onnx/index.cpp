// Operators that go by the indices of elements.
#include "import/formulas.hpp"
#include "import/halves.hpp"
#include "import/indexing.hpp"
#include "import/numbers.hpp"
#include "import/onnx/node.hpp"
#include "import/rearrange.hpp"

namespace tercel::onnx {
namespace {

Op read_reduction(Node& node) {
  return node.choice<Op>(
      "reduction", {{"none", Op::input}, {"add", Op::add}, {"mul", Op::multiply}, {"min", Op::min}, {"max", Op::max}});
}

Lowering read_gather_nd(Node& node) {
  return [batch_rank = node.integer("batch_dims", 0)](const Inputs& in) { return gather_nd(in[0], in[1], batch_rank); };
}

Lowering read_scatter_nd(Node& node) {
  return [combine = read_reduction(node)](const Inputs& in) { return scatter_nd(in[0], in[1], in[2], combine); };
}

Lowering read_gather_elements(Node& node) {
  return [axis = node.integer("axis", 0)](const Inputs& in) { return gather_elements(in[0], in[1], axis); };
}

Lowering read_scatter_elements(Node& node) {
  return [axis = node.integer("axis", 0), combine = read_reduction(node)](const Inputs& in) {
    return scatter_elements(in[0], in[1], in[2], axis, combine);
  };
}

Lowering read_cumulative_sum(Node& node) {
  return [is_exclusive = node.flag("exclusive"), is_reversed = node.flag("reverse")](const Inputs& in) {
    return cumulative_sum(in[0], read_integer(in[1]), is_exclusive, is_reversed);
  };
}

Lowering triangle(Node& node) {
  return [is_upper = node.flag("upper", true)](const Inputs& in) {
    const Value x = in[0];
    const Value diagonals =
        counting(in.builder, x.size(-1), DType::int64) - unsqueeze(counting(in.builder, x.size(-2), DType::int64), {1});
    const Value edge = in[1] ? reshape(in[1], {}) : in.builder.scalar(0, DType::int64);
    return select(is_upper ? greater_equal(diagonals, edge) : less_equal(diagonals, edge), x, 0.0);
  };
}

// Negative indices count from the end from opset 11.
Lowering read_one_hot(Node& node) {
  return [axis = node.integer("axis", -1), wraps = node.opset() >= 11](const Inputs& in) {
    const int64_t depth = read_integer(cast(in[1], DType::int64));
    Value indices = cast(in[0], DType::int64);
    if (wraps) indices = select(less(indices, 0.0), indices + static_cast<double>(depth), indices);
    const std::vector<Value> off_and_on = split_evenly(reshape(in[2], {2}), 0, 2);
    return select(one_hot(indices, depth, axis), off_and_on[1], off_and_on[0]);
  };
}

}  // namespace

Operators index_operators() {
  return {
      in_float32<Node>({"CumSum", 2, 2, read_cumulative_sum}),
      {"GatherElements", 2, 2, read_gather_elements},
      {"GatherND", 2, 2, read_gather_nd},
      {"OneHot", 3, 3, read_one_hot},
      {"Scatter", 3, 3, read_scatter_elements},
      {"ScatterElements", 3, 3, read_scatter_elements},
      {"ScatterND", 3, 3, read_scatter_nd},
      {"Trilu", 1, 2, triangle},
  };
}

}  // namespace tercel::onnx

// Operators that go by the indices of elements.
#include <optional>

#include "graph/ops_coded.hpp"
#include "import/formulas.hpp"
#include "import/halves.hpp"
#include "import/indexing.hpp"
#include "import/numbers.hpp"
#include "import/onnx/node.hpp"
#include "import/rearrange.hpp"
#include "tensor/element.hpp"

namespace tercel::onnx {
namespace {

// Takes x, the updates, and how to combine them.
using Scatterer = std::function<Value(Value x, Value updates, Op combine)>;

// The mean counts the element of x once. That of integers is rounded down.
Value scattered_mean(Value x, Value updates, const Scatterer& put) {
  const DType type = x.type() == DType::uint64 ? x.type() : is_float(widened(x).type()) ? DType::float64 : DType::int64;
  const auto ones = [&](Value like) { return broadcast(x.builder().scalar(1, type), like.shape()); };
  const Value sum = put(cast(x, type), cast(updates, type), Op::add);
  const Value count = put(ones(x), ones(updates), Op::add);
  return cast((is_float(type) ? sum : sum - floor_mod(sum, count)) / count, x.type());
}

// `scatter` takes x, the indices, the updates and an Op.
template <class Scatter>
Lowering with_reduction(Node& node, Scatter scatter) {
  const auto combine = node.choice<std::optional<Op>>("reduction", {{"none", Op::input},
                                                                    {"add", Op::add},
                                                                    {"mul", Op::multiply},
                                                                    {"min", Op::min},
                                                                    {"max", Op::max},
                                                                    {"mean", std::nullopt}});
  return [=](const Inputs& in) {
    const Scatterer put = [&](Value x, Value updates, Op op) { return scatter(x, in[1], updates, op); };
    if (!combine) return scattered_mean(in[0], in[2], put);
    if (combine == Op::input || !is_coded(in[0].type())) return put(in[0], in[2], *combine);
    return cast(put(decode(in[0]), decode(in[2]), *combine), in[0].type());
  };
}

Lowering read_gather_nd(Node& node) {
  return [batch_rank = node.integer("batch_dims", 0)](const Inputs& in) { return gather_nd(in[0], in[1], batch_rank); };
}

Lowering read_scatter_nd(Node& node) { return with_reduction(node, scatter_nd); }

Lowering read_gather_elements(Node& node) {
  return [axis = node.integer("axis", 0)](const Inputs& in) { return gather_elements(in[0], in[1], axis); };
}

Lowering read_scatter_elements(Node& node) {
  return with_reduction(node, [axis = node.integer("axis", 0)](Value x, Value indices, Value updates, Op combine) {
    return scatter_elements(x, indices, updates, axis, combine);
  });
}

template <Op op>
Lowering cumulative(Node& node) {
  return [is_exclusive = node.flag("exclusive"), is_reversed = node.flag("reverse")](const Inputs& in) {
    return cumulative_sum(in[0], read_integer(in[1]), is_exclusive, is_reversed, op);
  };
}

Value log_add_exp(Value a, Value b) { return max(a, b) + log1p(exp(select(equal(a, b), 0.0, -abs(a - b)))); }

Lowering log_cumulative_sum_exp(Node& node) {
  return [axis = node.integer("axis", 0)](const Inputs& in) { return running(in[0], axis, log_add_exp); };
}

// For each element of a matrix of x, how far it lies above the diagonal.
Value diagonals_of(Value x) {
  return counting(x.builder(), x.size(-1), DType::int64) -
         unsqueeze(counting(x.builder(), x.size(-2), DType::int64), {1});
}

Lowering triangle(Node& node) {
  return [is_upper = node.flag("upper", true)](const Inputs& in) {
    const Value diagonals = diagonals_of(in[0]);
    const Value edge = in[1] ? reshape(in[1], {}) : in.builder.scalar(0, DType::int64);
    return select(is_upper ? greater_equal(diagonals, edge) : less_equal(diagonals, edge), in[0], 0.0);
  };
}

Lowering eye_like(Node& node) {
  const bool has_type = node.has("dtype");
  return [has_type, type = element_type(node.integer("dtype", 1)),
          diagonal = static_cast<double>(node.integer("k", 0))](const Inputs& in) {
    return cast(equal(diagonals_of(in[0]), diagonal), has_type ? type : in[0].type());
  };
}

Lowering reverse_sequence(Node& node) {
  return [time = node.integer("time_axis", 0), batch = node.integer("batch_axis", 1)](const Inputs& in) {
    return reverse_sequences(in[0], in[1], time, batch);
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
      in_float32<Node>({"CumProd", 2, 2, cumulative<Op::multiply>}),
      in_float32<Node>({"CumSum", 2, 2, cumulative<Op::add>}),
      {"EyeLike", 1, 1, eye_like},
      {"GatherElements", 2, 2, read_gather_elements},
      {"GatherND", 2, 2, read_gather_nd},
      in_float32<Node>({"LogCumSumExp", 1, 1, log_cumulative_sum_exp}),
      {"OneHot", 3, 3, read_one_hot},
      {"ReverseSequence", 2, 2, reverse_sequence},
      {"Scatter", 3, 3, read_scatter_elements},
      {"ScatterElements", 3, 3, read_scatter_elements},
      {"ScatterND", 3, 3, read_scatter_nd},
      {"Trilu", 1, 2, triangle},
      {"com.microsoft.Trilu", 1, 2, triangle},
  };
}

}  // namespace tercel::onnx

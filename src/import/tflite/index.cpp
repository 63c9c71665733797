// Operators that place, pick or combine elements by index.
#include <algorithm>
#include <cfloat>

#include "base/arithmetic.hpp"
#include "import/formulas.hpp"
#include "import/indexing.hpp"
#include "import/numbers.hpp"
#include "import/rearrange.hpp"
#include "import/tflite/quantized.hpp"
#include "tensor/element.hpp"

namespace tercel::tflite {
namespace {

// The inputs are indices, the shape, their values or one for all, and the value of the rest.
Lowering sparse_to_dense(Node& node) {
  node.options(50, {"validate_indices"});  // which asks that they be sorted
  return [](const Inputs& in) {
    const Value indices = extend_rank(in[0], 2);
    return scatter_nd(broadcast(reshape(in[3], {}), read_dims(in[1])), indices, broadcast(in[2], {indices.size(0)}),
                      Op::input);
  };
}

Lowering reverse_sequence(Node& node) {
  node.options(87, {"seq_dim", "batch_dim"});
  return [along = node.integer("seq_dim"), across = node.integer("batch_dim")](const Inputs& in) {
    return reverse_sequences(in[0], in[1], along, across);
  };
}

// `diagonal` on that of matrices with so many rows and columns, and `rest` elsewhere.
Value with_diagonal(Value diagonal, int64_t rows, int64_t columns, Operand rest) {
  if (diagonal.size(-1) != std::min(rows, columns)) {
    invalid_model("the diagonal ", diagonal.shape(), " does not fit ", rows, " rows of ", columns);
  }
  const Dims none = Dims::filled(diagonal.rank(), 0);
  Dims after = none;
  after.back() = rows - diagonal.size(-1);
  const Value is_on = one_hot(counting(diagonal.builder(), rows, DType::int32), columns, -1);
  return select(is_on, unsqueeze(pad(diagonal, none, after, 0.0), {-1}), rest);
}

// The rows of x with one id are combined, starting from `first`. The ids span the first axes, and negative ones drop
// out.
Value segments(Value x, Value ids, int64_t count, Op combine, double first) {
  if (count < 0 || ids.rank() > x.rank() || x.shape().slice(0, ids.rank()) != ids.shape()) {
    invalid_model("the ids ", ids.shape(), " of ", count, " segments do not fit ", x.shape());
  }
  Dims shape = x.shape().slice(ids.rank(), x.rank());
  shape.insert(0, ids.count());
  const Value rows = reshape(x, shape);
  shape[0] = checked_add(count, 1);
  const Value targets = reshape(max(cast(ids, DType::int64), -1.0) + 1.0, {ids.count()});
  return slice(scatter(broadcast(x.builder().scalar(first, x.type()), shape), targets, rows, combine), 0, 1, count);
}

// The ids are sorted.
Value segment_sum(Value x, Value ids) {
  const int64_t count = ids.count() == 0 ? 0 : checked_add(read_integer(slice(ids, 0, ids.size(0) - 1, 1)), 1);
  return segments(x, ids, count, Op::add, 0);
}

template <Op combine>
Value unsorted_segments(const Inputs& in) {
  const auto [lowest, highest] =
      is_float(in[0].type()) ? std::pair<double, double>(-FLT_MAX, FLT_MAX) : integer_range(in[0].type());
  const double first = combine == Op::max ? lowest : combine == Op::min ? highest : combine == Op::multiply ? 1 : 0;
  return segments(in[0], in[1], read_integer(in[2]), combine, first);
}

// The inputs are the rows' ids, their places in a sparse tensor, its shape, their weights, and the table. The last axis
// of that tensor is summed over.
Lowering sparse_lookup(Node& node) {
  node.options(20, {"combiner"});
  // The sum is divided by this norm of the weights.
  return [norm = node.choice("combiner", {0, 1, 2})](const Inputs& in) {
    const Dims sparse_shape = read_dims(in[2]);
    const Value places = slice(in[1], 1, 0, sparse_shape.rank() - 1);
    const auto summed = [&](Value rows) {
      Dims shape = sparse_shape.slice(0, sparse_shape.rank() - 1);
      for (int axis = 1; axis < rows.rank(); ++axis) shape.push_back(rows.size(axis));
      return scatter_nd(zeros(in.builder, shape), places, rows, Op::add);
    };
    const Value weights = extend_rank(in[3], in[4].rank());
    const Value sum = summed(gather(in[4], in[0], 0) * weights);
    if (norm == 0) return sum;
    const Value total = norm == 1 ? summed(weights) : sqrt(summed(square(weights)));
    return sum / select(equal(total, 0.0), 1.0, total);
  };
}

// The inputs are what to look for, keys and their rows. It gives the rows or else zeros, and whether each was found.
Lowering keyed_lookup(Node& node) {
  node.expect_outputs(2);
  return [](const Inputs& in) {
    const Value matches = cast(equal(unsqueeze(in[0], {-1}), in[1]), DType::uint8);
    const Value hits = squeeze(reduce(matches, Reduction::max, {-1}), {-1});
    const Value rows = gather(in[2], squeeze(arg_extreme(matches, -1, true), {-1}), 0);
    return std::vector{select(extend_rank(cast(hits, DType::boolean), rows.rank()), rows, 0.0), hits};
  };
}

Lowering top_k(Node& node) {
  node.expect_outputs(2);
  return [type = node.output_type(1)](const Inputs& in) {
    const Value positions = sorted_positions(in[0], -1, read_integer(in[1]), true);
    return std::vector{gather_elements(in[0], positions, -1), cast(positions, type)};
  };
}

// It gives the distinct elements as they are met, and which of them each element is.
Lowering read_unique(Node& node) {
  node.options(80, {"idx_out_type"});  // the tensor says the same
  node.expect_outputs(2);
  return [type = node.output_type(1)](const Inputs& in) {
    const Distinct distinct = unique(in[0], 0, false);
    return std::vector{gather(in[0], distinct.firsts, 0), cast(distinct.numbers, type)};
  };
}

}  // namespace

Operators index_operators() {
  return {
      through_floats({"EMBEDDING_LOOKUP_SPARSE", 5, 5, sparse_lookup}),
      on_integers({"HASHTABLE_LOOKUP", 3, 3, keyed_lookup}),
      on_integers({"MATRIX_DIAG", [](Value x) { return with_diagonal(x, x.size(-1), x.size(-1), 0.0); }}),
      on_integers({"MATRIX_SET_DIAG",
                   [](Value x, Value diagonal) { return with_diagonal(diagonal, x.size(-2), x.size(-1), x); }}),
      on_integers({"REVERSE_SEQUENCE", 2, 2, reverse_sequence}),
      through_floats({"SEGMENT_SUM", segment_sum}),
      on_integers({"SPARSE_TO_DENSE", 4, 4, sparse_to_dense}),
      on_integers({"TOPK_V2", 2, 2, top_k}),
      on_integers({"UNIQUE", 1, 1, read_unique}),
      through_floats({"UNSORTED_SEGMENT_MAX", 3, 3, unsorted_segments<Op::max>}),
      through_floats({"UNSORTED_SEGMENT_MIN", 3, 3, unsorted_segments<Op::min>}),
      through_floats({"UNSORTED_SEGMENT_PROD", 3, 3, unsorted_segments<Op::multiply>}),
      through_floats({"UNSORTED_SEGMENT_SUM", 3, 3, unsorted_segments<Op::add>}),
  };
}

}  // namespace tercel::tflite

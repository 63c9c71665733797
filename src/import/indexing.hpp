// Reading and writing elements by tensors of indices. A negative index counts from the end of its axis, and one out of
// range is an error.
#pragma once

#include <cstdint>

#include "graph/ops.hpp"

namespace tercel {

// The last axis of `indices` holds coordinates in x, on the axes after the `batch_rank` that the two share.
Value gather_nd(Value x, Value indices, int64_t batch_rank = 0);
// x with `updates` put where `gather_nd` would read them. `combine` is as for Scatter.
Value scatter_nd(Value x, Value indices, Value updates, Op combine);
// As `gather`, where x and `indices` share their first `batch_rank` axes.
Value gather_in_batches(Value x, Value indices, int64_t axis, int64_t batch_rank);
// Each index replaces its own coordinate along `axis`.
Value gather_elements(Value x, Value indices, int64_t axis);
Value scatter_elements(Value x, Value indices, Value updates, int64_t axis, Op combine);
// Whether each index is the coordinate along a new `axis` of size `depth`. Here any index will do, and none wraps.
Value one_hot(Value indices, int64_t depth, int64_t axis);

}  // namespace tercel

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
// As `scatter_elements` along the last axis of `indices`, where x and `updates` have further axes, which move as one.
Value scatter_rows(Value x, Value indices, Value updates);
// Reverses the first `lengths[i]` elements along `time_axis`, for each entry i along `batch_axis`.
Value reverse_sequences(Value x, Value lengths, int64_t time_axis, int64_t batch_axis);
// Whether each index is the coordinate along a new `axis` of size `depth`. Here any index will do, and none wraps.
Value one_hot(Value indices, int64_t depth, int64_t axis);

// Lists of int64.
struct Distinct {
  Value firsts;   // where each distinct slice is first met
  Value numbers;  // which of them each slice is
  Value counts;   // how often each is met
};
// Of the slices of x along `axis`, in ascending order or else as they are met. The plan ends here.
Distinct unique(Value x, int64_t axis, bool is_sorted);

}  // namespace tercel

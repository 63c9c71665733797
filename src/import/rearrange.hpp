// Ways of moving elements that more than one format names.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/ops.hpp"

namespace tercel {

// `first` up to, but without, `last`.
Dims axes_between(int first, int last);
// Drops `axes`, which must have size 1.
Value squeeze(Value x, const Dims& axes);
// Drops `axes` or, if there are none, every axis of size 1.
Value squeeze_any(Value x, const Dims& axes);
// Adds axes of size 1, which `axes` number as in the result.
Value unsqueeze(Value x, const Dims& axes);
// Adds axes of size 1 at the end, up to `rank`.
Value extend_rank(Value x, int rank);
// All the elements as one list.
inline Value flat(Value x) { return reshape(x, {x.count()}); }
// [all axes before `axis`, all the others]. `axis` may equal the rank.
Value flatten(Value x, int64_t axis);
// [all axes before, `axis`, all axes after].
Value around_axis(Value x, int64_t axis);

// As Python's x[start:stop:step] along `axis`.
Value clamped_slice(Value x, int64_t axis, int64_t start, int64_t stop, int64_t step);
Value reversed(Value x, int64_t axis);
// `axis` becomes two: the windows of `size` that fit, `step` apart, and the elements of each. The step is positive.
Value windows(Value x, int64_t axis, int64_t size, int64_t step);
// `sizes` must add up to the axis.
std::vector<Value> split(Value x, int64_t axis, std::span<const int64_t> sizes);
std::vector<Value> split_evenly(Value x, int64_t axis, int64_t pieces);
Value tile(Value x, const Dims& repeats);

// These take and give [batch, height, width, channels]. The deep side's channels count (row, column, channel) of a
// block, or (channel, row, column) with `channel_major`.
Value depth_to_space(Value x, int64_t block, bool channel_major = false);
Value space_to_depth(Value x, int64_t block, bool channel_major = false);

}  // namespace tercel

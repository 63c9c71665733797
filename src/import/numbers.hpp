// Between values and the few numbers that determine shapes. Reading a value that depends on data ends the plan.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/ops.hpp"

namespace tercel {

// These check the number of elements before they read any.
std::vector<int64_t> read_integers(Value x, int64_t count);
std::vector<double> read_reals(Value x, int64_t count);
inline int64_t read_integer(Value x) { return read_integers(x, 1)[0]; }
// A shape, or a list of axes.
Dims read_dims(Value x);

// A constant list.
Value list_of(Builder& builder, const Dims& numbers, DType type);
// These two are lazy, so a replay pays nothing for their size.
Value zeros(Builder& builder, const Dims& shape, DType type = DType::float32);
// [count]: 0, 1 and so on.
Value counting(Builder& builder, int64_t count, DType type);
// start, start + step and so on, short of `limit`. Formats differ in the type in which they divide floats to find the
// length: that is `length_type`.
Value range(Value start, Value limit, Value step, DType length_type);

}  // namespace tercel

// The types that only store numbers. Their conversions are integer arithmetic and tables, which every backend has.
#pragma once

#include <cstdint>

#include "graph/ops.hpp"

namespace tercel {

// Of an element, as files pack it.
int bits_of(DType type);
// Throws if x has a coded type.
void expect_computable(Value x);
// Op::bitcast, for types of one size in memory.
Value same_bytes(Value x, DType type);

// Coded floats as float32, and coded integers as int8 or uint8. Any other type stays.
Value decode(Value x);

// Floats round half to even. Integers wrap, but a float that an integer type cannot hold gives 0. Unless it
// `saturates`, a float8 that is out of range becomes infinity or NaN. A bfloat16 never saturates, and the smaller
// floats always do.
Value encode(Value x, DType type, bool saturates = true);

// For float8_e8m0fnu, which has only powers of two. A tie goes up.
enum class Rounding : uint8_t { up, down, nearest };
Value encode_exponent(Value x, Rounding rounding, bool saturates);

}  // namespace tercel

// What the operators of transformers share. Heads are [batch, sequence, heads, depth].
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "import/onnx/node.hpp"

namespace tercel::onnx {

// ---- rotary.cpp

// From [batch, sequence, heads * depth], or from [batch, heads, sequence, depth], whatever `heads` says.
Value to_heads(Value x, int64_t heads);
// Back to the form that has `rank`.
Value from_heads(Value x, int rank);
// Turns the first pairs of each head. `cos` and `sin` are [batch or 1, sequence, pairs].
Value rotate(Value heads, Value cos, Value sin, bool interleaved);
// Refuses the first of these attributes that is not zero.
void refuse_flags(Node& node, std::initializer_list<std::string_view> names);
Operators rotary_operators();

// ---- fused.cpp

// Of two quantized matrices, as float32. Those parameters of b that are lists run along its columns.
Value real_product(Value a, Value a_scale, Value a_zero, Value b, Value b_scale, Value b_zero, Value bias);
Operators fused_operators();

}  // namespace tercel::onnx

// The rounding of a factored product is in proportion to a pixel's largest input, whatever that one's weight. With
// dense weights, so is the plain product's. But a filter bank or a selection must give a small result from small
// inputs, however large the others are.
#pragma once

#include "graph/constant.hpp"

namespace tercel::cpu {

// Whether most of a Dot's float `weights` are of a size with their channel's others, by a sample of the channels. The
// answer is kept with the constant. If the weights had to be read for it, `elements` is left holding them.
bool is_dense(const Constant& weights, Constant::Elements& elements);

}  // namespace tercel::cpu

// The forms that a Dot's kernels take their weights in. All but the first need a constant. A form of halves has no
// `constant` if a weight is too large for it.
#pragma once

#include "backends/opencl/kernels.hpp"

namespace tercel::opencl {

// [matrices, groups, taps * depth, outputs of a group], where matrices is 1 if the images share their weights.
Dims weights_shape(const Task& task);

// In that shape. With `fast` precision, constant floats become halves where they can.
Operand plain_weights(const Task& task);
// Each four rows of bytes as one of words, and then a row with each column's sum, less its zero points.
Operand word_weights(const Task& task);
// Of a Depthwise: each weight in a word of zero points, in the byte that its channel has in the image's words. After
// the last tap come the same sums.
Operand depthwise_word_weights(const Task& task);
// Pairs of halves as [matrices, groups, outputs / 16, steps, 256], each 256 in the order of dot_tensor.cl's loads.
Operand tensor_weights(const Task& task);
// Transformed for tiles of 2 or 4, as [points, 1, depth, outputs].
Operand winograd_weights(const Task& task, int64_t tile);

}  // namespace tercel::opencl

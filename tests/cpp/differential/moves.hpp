// A random graph is a series of moves. Each takes a value that is not empty, adds a few operations, and returns another
// such value. Moves keep magnitudes near 1 and do not amplify rounding errors, so that one tight tolerance fits all.
#pragma once

#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "support/sketch.hpp"

namespace tercel::test {

// What the integers of a quantized value stand for, and the real bounds to which an operation clamps them.
struct Coding {
  DType type = DType::uint8;
  double scale = 1;
  double zero = 0;
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
};

struct Drawing {
  Sketch& sketch;
  Random& random;
  // Whether images are NCHW between operations, as in ONNX.
  bool channels_first = false;
  bool starts_quantized = false;
  // The results of earlier moves, which later ones may read again.
  std::vector<Slot> earlier;
  std::map<Slot, Coding> codings;

  Dims shape(Slot x) const { return sketch.shape(x); }
  int rank(Slot x) const { return shape(x).rank(); }
  int any_axis(Slot x) const { return random.below(rank(x)); }
  int channel_axis(Slot x) const { return channels_first && rank(x) > 1 ? 1 : rank(x) - 1; }
  // Half of the time, that of the channels.
  int likely_axis(Slot x) const { return random.one_in(2) ? channel_axis(x) : any_axis(x); }
  // Narrow, ragged, or a whole number of vectors.
  int64_t any_channels() const { return random.pick({1, 2, 3, 4, 5, 8, 12, 16, 17, 24, 32, 42, 48, 64, 67, 96}); }
};

using Move = Slot (*)(Drawing& d, Slot x);

// ---- elementwise_moves.cpp: on float32.

Slot activation(Drawing& d, Slot x);
Slot batch_norm(Drawing& d, Slot x);
// Continuous formulas, which between them hold every Op.
Slot formula(Drawing& d, Slot x);
// With an earlier value, an input or a constant, which may be broadcast.
Slot arithmetic(Drawing& d, Slot x);
// More operations in a row than one expression holds.
Slot long_formula(Drawing& d, Slot x);

// ---- exact_moves.cpp: on any type. They have jumps, so they need operands that no backend has rounded.

// Multiples of a quarter, so that there are ties.
Tensor coarse_tensor(Random& random, const Dims& shape, DType type);
DType any_type(Random& random);
Slot conversion(Drawing& d, Slot x);
Slot exact_unary(Drawing& d, Slot x);
Slot exact_binary(Drawing& d, Slot x);
Slot selection(Drawing& d, Slot x);
Slot exact_reduction(Drawing& d, Slot x);
Slot extreme_index(Drawing& d, Slot x);

// ---- shape_moves.cpp: on any type.

Slot reshaping(Drawing& d, Slot x);
Slot transposition(Drawing& d, Slot x);
Slot slicing(Drawing& d, Slot x);
Slot broadcasting(Drawing& d, Slot x);
Slot padding(Drawing& d, Slot x);
Slot gathering(Drawing& d, Slot x);
Slot concatenation(Drawing& d, Slot x);
Slot channel_shuffle(Drawing& d, Slot x);
// Splits `x`, takes some pieces through `move`, which must keep their shape, and joins them again.
Slot split_and_join(Drawing& d, Slot x, Move move);
// An empty slice of `x` goes through a few operations.
Slot empty_detour(Drawing& d, Slot x);
// Picks along an axis by a mask that is an input.
Slot data_dependent_pick(Drawing& d, Slot x);
// Halves the longest axes until at most `count` elements are left.
Slot cropped_to(Drawing& d, Slot x, int64_t count);

// ---- window_moves.cpp: on float32 or quantized images with one or two spatial axes.

// Adds an operation that sees its first input, and gives its result, with the channels last.
Slot on_image(Drawing& d, const std::string& what, const std::vector<Slot>& inputs, const Sketch::Lowering& lower);
Slot pointwise(Drawing& d, Slot x);
Slot convolution(Drawing& d, Slot x);
Slot convolution_3x3(Drawing& d, Slot x);
// 3, 5 or 7 rows of taps, whatever the window does along them.
Slot tall_convolution(Drawing& d, Slot x);
// With one spatial axis: 3, 5 or 7 taps, dilated, and with a residual at times.
Slot dilated_convolution(Drawing& d, Slot x);
Slot depthwise(Drawing& d, Slot x);
Slot transposed_convolution(Drawing& d, Slot x);
Slot pooling(Drawing& d, Slot x);
Slot resizing(Drawing& d, Slot x);
// A smaller copy is interpolated back, perhaps joined to `x`, and goes through a 1x1 convolution.
Slot decoder_block(Drawing& d, Slot x);
// Many taps along the rows, and few outputs.
Slot wide_convolution(Drawing& d, Slot x);
// Expand, depthwise, project, and a residual where the shapes allow it.
Slot inverted_residual(Drawing& d, Slot x);
Slot residual_block(Drawing& d, Slot x);
// On float32. The residual is padded to more channels.
Slot widening_block(Drawing& d, Slot x);
Slot squeeze_and_excite(Drawing& d, Slot x);
// Convolutions side by side, concatenated.
Slot branches(Drawing& d, Slot x);

// ---- reduction_moves.cpp: on float32.

Slot reduction(Drawing& d, Slot x);
Slot normalisation(Drawing& d, Slot x);
Slot softmax_along(Drawing& d, Slot x);
Slot matrix_product(Drawing& d, Slot x);
// Adds an embedding, written as the product of a one-hot matrix, in which some rows are all zeros.
Slot one_hot_product(Drawing& d, Slot x);

// ---- sequence_moves.cpp: on float32.

// An input or a constant.
Slot parameter(Drawing& d, const Tensor& values);
// Up to a few hundred, or as many as the reference attends to in good time.
int64_t key_count(Drawing& d, Slot queries);
int64_t any_divisor(Random& random, int64_t number);
Slot normalize_primitive(Drawing& d, Slot x);
// x is [batch, rows, heads, depth].
Slot attention_primitive(Drawing& d, Slot x);
// The same, then layers that keep its rows apart, and a slice of those rows.
Slot last_layer(Drawing& d, Slot x);
// x is [steps, batch, features].
Slot recurrence(Drawing& d, Slot x);
// On any type, like the exact moves.
Slot scattering(Drawing& d, Slot x);
Slot running_mean(Drawing& d, Slot x);
Slot added_noise(Drawing& d, Slot x);
// The weights are exact in float16 or in bfloat16, or all but one are.
Slot product_with_short_weights(Drawing& d, Slot x);

// ---- pattern_moves.cpp: on float32.

Slot spelt_out_norm(Drawing& d, Slot x);
// x is [batch, rows, heads, depth].
Slot spelt_out_attention(Drawing& d, Slot x);
Slot spelt_out_rotation(Drawing& d, Slot x);

}  // namespace tercel::test

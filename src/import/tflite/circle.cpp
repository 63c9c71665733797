// The operators that only Circle has.
#include <cmath>

#include "graph/ops_rotary.hpp"
#include "import/formulas.hpp"
#include "import/halves.hpp"
#include "import/numbers.hpp"
#include "import/rearrange.hpp"
#include "import/recurrence.hpp"
#include "import/tflite/dynamic_range.hpp"

namespace tercel::tflite {
namespace {

float epsilon_or(const Node& node, float otherwise) {
  return node.real("epsilon") == 0 ? otherwise : node.real("epsilon");
}

// x is [batch, height, width, channels] or [batch, channels, length].
Lowering instance_norm(Node& node) {
  node.options(254, {"epsilon", "activation"});
  return [epsilon = epsilon_or(node, 1e-5F), activation = node.activation()](const Inputs& in) {
    if (in[0].rank() == 3) {
      return activation(normalize(in[0], 2, {}, {}, {epsilon}) * reshape(in[1], {-1, 1}) + reshape(in[2], {-1, 1}));
    }
    if (in[0].rank() != 4) invalid_model("expected an input of rank 3 or 4, got ", in[0].shape());
    const Value centred = in[0] - reduce(in[0], Reduction::mean, {1, 2});
    const Value deviation = sqrt(reduce(square(centred), Reduction::mean, {1, 2}) + epsilon);
    return activation(centred * (reshape(in[1], {-1}) / deviation) + reshape(in[2], {-1}));
  };
}

// Early files add a shift.
Lowering rms_norm(Node& node) {
  node.options(250, {"epsilon"});
  return [epsilon = epsilon_or(node, 1e-6F)](const Inputs& in) {
    return normalize(in[0], -1, in[1], in[2], {epsilon, false});
  };
}

// The tables are as wide as x. A pair is two neighbours if `interleaved`, and otherwise lies in both halves.
Value rotated(Value x, Value sin, Value cos, bool interleaved) {
  const int64_t width = x.size(-1);
  const auto in_pairs = [&](Value any) {
    Dims shape = any.shape();
    if (any.size(-1) != width || width % 2 != 0) invalid_model(shape, " does not end in the pairs of ", x.shape());
    shape.back() = width / 2;
    shape.insert(any.rank() - (interleaved ? 0 : 1), 2);
    return reshape(any, shape);
  };
  const Value pairs = in_pairs(x);
  const int axis = x.rank() - (interleaved ? 0 : 1);
  return reshape(rotate_pairs(pairs, in_pairs(cos), reversed(pairs, axis), in_pairs(sin), axis), x.shape());
}

Lowering rope(Node& node) {
  node.options(249, {"mode"});
  return [interleaved = node.choice("mode", {false, true})](const Inputs& in) {
    return rotated(in[0], in[1], in[2], interleaved);
  };
}

// The inputs are x [steps, batch, inputs], the weights and bias for x, those for h, and the first h, which stays.
Lowering gru(Node& node) {
  node.options(251, {"activation", "return_sequences", "time_major"});
  node.require({1, 3, 5});
  if (node.flag("activation")) unsupported("a fused activation is not supported");
  return [gives_all = node.flag("return_sequences"), is_time_major = node.flag("time_major")](const Inputs& in) {
    // ONE's compiler leaves the flag unset, and its kernels take the first axis for the steps regardless.
    if (!is_time_major && in[0].size(1) != 1) unsupported("without time_major, the input must be [steps,1,inputs]");
    const Value h = reshape(in[5], {in[0].size(1), -1});
    const int64_t units = h.size(1);
    const Value bias = in[4] ? reshape(in[4], {3 * units}) : zeros(in.builder, {3 * units});
    const Value early_bias = pad(slice(bias, 0, 0, 2 * units), {0}, {units}, 0.0);
    const Value gates = affine(in[0], flipped(in[1]), in[2] ? in[2] + early_bias : early_bias);
    const Recurrence layer{
        .cell = Cell::gru, .weights = flipped(in[3]), .reset_bias = slice(bias, 0, 2 * units, units)};
    const Sequence result = run_layer(layer, gates, {h});
    return gives_all ? result.outputs : unsqueeze(result.last.h, {0});
  };
}

// A decoder's layer. x is [batch, tokens, width], and the caches are [batch, positions, heads, depth].
Lowering attention(Node& node) {
  enum Operand : uint8_t { x, query, key, value, output, cos, sin, mask, keys, values, positions };
  node.options(247, {});
  node.updates({keys, values});
  return [](const Inputs& in) {
    const int64_t depth = in[keys].size(3);
    const auto heads = [&](Operand weights) {
      return reshape(matmul(in[x], flipped(in[weights])), {in[x].size(0), in[x].size(1), -1, depth});
    };
    const auto turned = [&](Value any) {
      return rotated(any, unsqueeze(in[sin], {-2}), unsqueeze(in[cos], {-2}), false);
    };
    const auto stored = [&](Operand cache, Value rows) {
      return move_axis(scatter(move_axis(in[cache], 1, 0), reshape(in[positions], {-1}), move_axis(rows, 1, 0)), 0, 1);
    };
    const Value all_keys = stored(keys, turned(heads(key)));
    const Value all_values = stored(values, heads(value));
    const auto seen = [&](Value cache) { return slice(cache, 1, 0, in[mask].size(-1)); };
    const Attention rule{.scale = 1 / std::sqrt(static_cast<float>(depth))};
    const Value mixed = attend(turned(heads(query)), seen(all_keys), seen(all_values), in[mask], rule);
    return std::vector{matmul(reshape(mixed, {in[x].size(0), in[x].size(1), -1}), flipped(in[output])), all_keys,
                       all_values};
  };
}

}  // namespace

Operators circle_operators() {
  const Operators all{
      {"ATTENTION", 11, 11, attention}, {"GRU", 2, 6, gru},   {"INSTANCE_NORM", 3, 3, instance_norm},
      {"RMS_NORM", 2, 3, rms_norm},     {"ROPE", 3, 3, rope},
  };
  return each(in_float32, all);
}

}  // namespace tercel::tflite

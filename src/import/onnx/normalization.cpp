#include "graph/ops_quantized.hpp"
#include "import/formulas.hpp"
#include "import/halves.hpp"
#include "import/numbers.hpp"
#include "import/onnx/node.hpp"
#include "import/onnx/tensor.hpp"
#include "import/padding.hpp"
#include "import/rearrange.hpp"

namespace tercel::onnx {
namespace {

float read_epsilon(Node& node) { return node.real("epsilon", 1e-5F); }

// The type in which statistics are computed.
DType read_stash_type(Node& node) { return element_type(node.integer("stash_type", 1)); }

// Shapes `parameter` to run along axis 1 of x.
Value per_channel(Value parameter, Value x) { return extend_rank(cast(parameter, x.type()), x.rank() - 1); }

Dims axes_from(Value x, int64_t axis) { return axes_between(normal_axis(axis, x.rank()), x.rank()); }

Value inverse_root_mean_square(Value x, const Dims& axes, float epsilon) {
  return 1.0 / sqrt(reduce(square(x), Reduction::mean, axes) + epsilon);
}

struct Standardized {
  Value result;
  Value mean;
  Value inverse_deviation;
};

// Over `axis` and all later axes.
Standardized standardize(Value x, int64_t axis, float epsilon) {
  const Dims axes = axes_from(x, axis);
  const Value mean = reduce(x, Reduction::mean, axes);
  const Value centred = x - mean;
  const Value inverse_deviation = inverse_root_mean_square(centred, axes, epsilon);
  return {centred * inverse_deviation, mean, inverse_deviation};
}

Lowering batch_normalization(Node& node) {
  const bool is_training = node.flag("training_mode");
  if (is_training && node.output_count() > 3) invalid_model("expected at most 3 outputs");
  node.without_effect({"spatial"});  // the parameters' shapes show it
  return [=, epsilon = read_epsilon(node), momentum = double{node.real("momentum", 0.9F)}](const Inputs& in) {
    const Value x = in[0];
    const auto parameter = [&](size_t index) {
      return cast(in[index], x.type() == DType::float64 ? DType::float64 : DType::float32);
    };
    const auto channel_mean = [](Value of) {
      return squeeze(reduce(flatten(move_axis(of, 1, 0), 1), Reduction::mean, {1}), {1});
    };
    const Value mean = is_training ? channel_mean(x) : parameter(3);
    const Value variance = is_training ? channel_mean(square(x - per_channel(mean, x))) : parameter(4);
    const Value factor = parameter(1) / sqrt(variance + epsilon);
    const Value y = x * per_channel(factor, x) + per_channel(parameter(2) - mean * factor, x);
    if (!is_training) return std::vector{y};
    return std::vector{y, parameter(3) * momentum + mean * (1 - momentum),
                       parameter(4) * momentum + variance * (1 - momentum)};
  };
}

Lowering instance_normalization(Node& node) {
  return [epsilon = read_epsilon(node)](const Inputs& in) {
    const Value x = in[0];
    return standardize(x, 2, epsilon).result * per_channel(in[1], x) + per_channel(in[2], x);
  };
}

Lowering group_normalization(Node& node) {
  const int64_t groups = window_number("num_groups", node.integer("num_groups"));
  const bool scales_groups = node.opset() < 21;
  return [=, epsilon = read_epsilon(node), stash_type = read_stash_type(node)](const Inputs& in) {
    const Value x = in[0];
    if (x.size(1) % groups != 0) invalid_model("the channels of ", x.shape(), " do not form ", groups, " groups");
    const Value grouped = reshape(cast(x, stash_type), {x.size(0), groups, -1});
    Value y = cast(standardize(grouped, 2, epsilon).result, x.type());
    if (!scales_groups) y = reshape(y, x.shape());
    return reshape(y * per_channel(in[1], y) + per_channel(in[2], y), x.shape());
  };
}

Lowering layer_normalization(Node& node) {
  const size_t outputs = node.output_count();
  if (outputs > 3) invalid_model("expected at most 3 outputs");
  const int64_t axis = node.integer("axis", -1);
  return [=, epsilon = read_epsilon(node), stash_type = read_stash_type(node)](const Inputs& in) {
    const Standardized x = standardize(cast(in[0], stash_type), axis, epsilon);
    const Value scaled = cast(x.result, in[0].type()) * in[1];
    std::vector results{in[2] ? scaled + in[2] : scaled, x.mean, x.inverse_deviation};
    results.resize(outputs);
    return results;
  };
}

Lowering rms_normalization(Node& node) {
  const int64_t axis = node.integer("axis", -1);
  return [=, epsilon = read_epsilon(node), stash_type = read_stash_type(node)](const Inputs& in) {
    const Value x = cast(in[0], stash_type);
    return cast(x * inverse_root_mean_square(x, axes_from(x, axis), epsilon), in[1].type()) * in[1];
  };
}

template <bool centres>
Lowering skip_normalization(Node& node) {
  if (node.output_count() > 4) invalid_model("expected at most 4 outputs");
  return [rule = Normalize{node.real("epsilon", 1e-12F), centres}](const Inputs& in) {
    const Value bias = in[centres ? 4 : 3];
    // In this order, both sums join the product before them.
    const Value sum = (bias ? in[0] + bias : in[0]) + in[1];
    return std::vector{normalize(sum, -1, in[2], centres ? in[3] : Value(), rule), {}, {}, sum};
  };
}

template <bool is_quantized>
Lowering embed_layer_normalization(Node& node) {
  if (node.output_count() > 3) invalid_model("expected at most 3 outputs");
  node.without_effect({"mask_index_type"});  // whether the second output is read
  return [rule = Normalize{node.real("epsilon", 1e-12F)}](const Inputs& in) {
    // For x, which is taken from input `index`.
    const auto real = [&](size_t index, Value x) {
      return is_quantized ? dequantize({x, make_grid(in[index + 6], in[index + 11], x.type(), {})}) : x;
    };
    const Value places = !is_quantized && in[8] ? gather(in[3], in[8], 0) : slice(in[3], 0, 0, in[0].size(1));
    Value sum = real(2, gather(in[2], in[0], 0)) + real(3, places);
    if (in[1]) sum = sum + real(4, gather(in[4], in[1], 0));
    const Value kept = in[7] ? cast(equal(in[7], 1.0), DType::int32) : zeros(in.builder, in[0].shape(), DType::int32);
    const Value lengths = reshape(reduce(kept, Reduction::sum, {1}), {in[0].size(0)});
    return std::vector{normalize(sum, -1, real(5, in[5]), real(6, in[6]), rule), lengths, sum};
  };
}

Lowering local_response_normalization(Node& node) {
  const int64_t size = window_number("size", node.integer("size"));
  const double alpha = node.real("alpha", 1e-4F) / static_cast<double>(size);
  const float beta = node.real("beta", 0.75F);
  const float bias = node.real("bias", 1);
  return [=](const Inputs& in) { return local_response(in[0], 1, size, bias, alpha, beta); };
}

}  // namespace

Operators normalization_operators() {
  return {
      in_float32<Node>({"BatchNormalization", 5, 5, batch_normalization}),
      {"GroupNormalization", 3, 3, group_normalization},
      in_float32<Node>({"InstanceNormalization", 3, 3, instance_normalization}),
      in_float32<Node>({"LRN", 1, 1, local_response_normalization}),
      {"LayerNormalization", 2, 3, layer_normalization},
      {"RMSNormalization", 2, 2, rms_normalization},
      {"SimplifiedLayerNormalization", 2, 2, rms_normalization},
      in_float32<Node>({"com.microsoft.EmbedLayerNormalization", 1, 9, embed_layer_normalization<false>}),
      {"com.microsoft.QEmbedLayerNormalization", 1, 18, embed_layer_normalization<true>},
      in_float32<Node>({"com.microsoft.SkipLayerNormalization", 3, 5, skip_normalization<true>}),
      in_float32<Node>({"com.microsoft.SkipSimplifiedLayerNormalization", 3, 4, skip_normalization<false>}),
  };
}

}  // namespace tercel::onnx

// The layers of decoders that hand a state of fixed size from call to call.
#include <array>
#include <cmath>

#include "base/arithmetic.hpp"
#include "import/formulas.hpp"
#include "import/halves.hpp"
#include "import/indexing.hpp"
#include "import/numbers.hpp"
#include "import/onnx/geometry.hpp"
#include "import/padding.hpp"
#include "import/rearrange.hpp"

namespace tercel::onnx {
namespace {

Lowering causal_convolution(Node& node) {
  if (node.output_count() > 2) invalid_model("expected at most 2 outputs");
  const std::array window{WindowAxis{.dilation = window_number("dilation", node.integer("dilation", 1))}};
  const bool is_activated = node.choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}});
  return [=](const Inputs& in) {
    const Value x = in[0];
    const Dims shape{x.size(0), x.size(1), checked_multiply(in[1].size(2) - 1, window[0].dilation)};
    if (in[3] && in[3].shape() != shape) invalid_model("expected a state of ", shape, ", got ", in[3].shape());
    const Value all = concat(std::array{in[3] ? in[3] : zeros(in.builder, shape), x}, 2);
    const Value y = channels_first(convolve(channels_last(all), channels_last(in[1]), in[2], window, x.size(1)));
    return std::vector{is_activated ? swish(y) : y, slice(all, 2, x.size(2), shape[2])};
  };
}

// The state is [batch, heads, key depth, value depth]. The steps are unrolled.
class LinearAttention {
 public:
  explicit LinearAttention(Node& node)
      : rule_(node.choice<Rule>("update_rule", {{"gated_delta", {true, true}},
                                                {"gated", {true, false}},
                                                {"delta", {false, true}},
                                                {"linear", {false, false}}})),
        query_heads_(window_number("q_num_heads", node.integer("q_num_heads"))),
        key_heads_(window_number("kv_num_heads", node.integer("kv_num_heads"))),
        heads_(std::max(key_heads_, node.integer("v_num_heads", 0))),
        scale_(node.real("scale", 0)),
        outputs_(node.output_count()) {
    node.without_effect({"chunk_size"});  // a hint
    if (outputs_ > 3) invalid_model("expected at most 3 outputs");
    if (query_heads_ % key_heads_ != 0 || heads_ % key_heads_ != 0) invalid_model("the heads do not form groups");
  }

  std::vector<Value> operator()(const Inputs& in) const {
    constexpr int64_t most_steps = 2048;
    const int64_t batch = in[0].size(0);
    const int64_t steps = in[0].size(1);
    if (steps > most_steps) unsupported(steps, " steps are more than ", most_steps);
    // [batch, steps, heads, rows, columns], from `given` heads.
    const auto per_head = [&](Value x, int64_t given, int64_t rows) {
      const int64_t columns = x.size(2) / given / rows;
      const Value repeated = broadcast(reshape(x, {batch, steps, given, 1, rows, columns}),
                                       {batch, steps, given, heads_ / given, rows, columns});
      return reshape(repeated, {batch, steps, heads_, rows, columns});
    };
    const Value queries = per_head(in[0], key_heads_, query_heads_ / key_heads_);
    const Value keys = per_head(in[1], key_heads_, 1);
    const Value values = per_head(in[2], heads_, 1);
    const Value decays = rule_.decays ? move_axis(per_head(exp(in[4]), heads_, 1), -1, -2) : Value();
    const Value rates = rule_.corrects ? per_head(in[5], in[5].size(2) == 1 ? 1 : heads_, 1) : Value();
    const Dims shape{batch, 1, heads_, keys.size(-1), values.size(-1)};
    Value state = in[3] ? reshape(in[3], shape) : zeros(in.builder, shape);
    std::vector<Value> results{zeros(in.builder, {batch, 0, heads_, queries.size(3), shape[4]})};
    std::vector<Value> states{slice(state, 1, 0, 0)};
    for (int64_t step = 0; step < steps; ++step) {
      const auto now = [&](Value x) { return slice(x, 1, step, 1); };
      if (decays) state = state * now(decays);
      const Value value = rates ? now(rates) * (now(values) - matmul(now(keys), state)) : now(values);
      states.push_back(state = state + move_axis(now(keys), -1, -2) * value);
      results.push_back(matmul(now(queries), state));
    }
    const Value y = concat(results, 1) * (scale_ != 0 ? scale_ : 1 / std::sqrt(shape[3]));
    return {reshape(y, {batch, steps, y.shape().slice(2, 5).count()}), squeeze(state, {1}),
            outputs_ > 2 ? concat(states, 1) : Value()};
  }

 private:
  struct Rule {
    bool decays;
    bool corrects;
  };

  Rule rule_;
  int64_t query_heads_;
  int64_t key_heads_;
  int64_t heads_;
  float scale_;
  size_t outputs_;
};

// The states have the type of the one that was given.
Lowering linear_attention(Node& node) {
  return [widely = with_widened_inputs(LinearAttention(node))](const Inputs& in) {
    const bool keeps_float32 = in[3] && in[3].type() == DType::float32;
    std::vector<Value> operands(in.values.begin(), in.values.end());
    if (keeps_float32) operands[0] = widened(in[0]);
    std::vector<Value> results = widely.lower(in.builder, operands);
    results[0] = cast(results[0], in[0].type());
    return results;
  };
}

Lowering tensor_scatter(Node& node) {
  return [axis = node.integer("axis", -2),
          wraps = node.choice<bool>("mode", {{"linear", false}, {"circular", true}})](const Inputs& in) {
    const Value cache = in[0];
    const int along = normal_axis(axis, cache.rank());
    Value places = counting(in.builder, in[1].size(along), DType::int64);
    if (in[2]) places = places + extend_rank(cast(in[2], DType::int64), along + 1);
    if (wraps) places = floor_mod(places, in.builder.scalar(static_cast<double>(cache.size(along)), DType::int64));
    return scatter_rows(cache, broadcast(places, in[1].shape().slice(0, along + 1)), in[1]);
  };
}

}  // namespace

Operators stateful_operators() {
  return {
      in_float32<Node>({"CausalConvWithState", 2, 4, causal_convolution}),
      {"LinearAttention", 3, 6, linear_attention},
      {"TensorScatter", 2, 3, tensor_scatter},
  };
}

}  // namespace tercel::onnx

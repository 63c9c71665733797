#include <array>
#include <vector>

#include "base/error.hpp"
#include "graph/ops.hpp"
#include "graph/ops_integer.hpp"

namespace tercel {

Value normalize(Value x, int64_t axis, Value scale, Value shift, const Normalize& rule) {
  expect_float32({x, scale, shift});
  const int first = normal_axis(axis, x.rank());
  const Dims line = x.shape().slice(first, x.rank());
  const auto along_line = [&](Value given, double neutral) {
    if (!given) given = x.builder().scalar(neutral, x.type());
    while (given.rank() > line.rank() && given.size(0) == 1)
      given = reshape(given, given.shape().slice(1, given.rank()));
    return as_list(broadcast(given, line), line.count());
  };
  Dims shape = x.shape().slice(0, first);
  shape.push_back(line.count());
  const std::array inputs{reshape(x, shape), along_line(scale, 1), along_line(shift, 0)};
  return reshape(x.builder().add(rule, x.type(), shape, inputs), x.shape());
}

Value attend(Value queries, Value keys, Value values, Value bias, const Attention& rule) {
  expect_float32({queries, keys, values, bias});
  if (queries.rank() != 4 || keys.rank() != 4 || values.rank() != 4 || keys.size(0) != queries.size(0) ||
      keys.size(3) != queries.size(3) || keys.shape().slice(0, 3) != values.shape().slice(0, 3) || keys.size(2) == 0 ||
      queries.size(2) % keys.size(2) != 0) {
    invalid_model("the queries ", queries.shape(), ", keys ", keys.shape(), " and values ", values.shape(),
                  " do not fit each other (all as batch, sequence, heads, depth)");
  }
  if (rule.horizon < 0) unsupported("a causal mask hides every key from the first queries");
  const Dims shape{queries.size(0), queries.size(1), queries.size(2), values.size(3)};
  if (keys.size(1) == 0) return broadcast(queries.builder().scalar(0, queries.type()), shape);
  std::vector inputs{queries, keys, values};
  if (bias) {
    const Dims scores{shape[0], shape[2], shape[1], keys.size(1)};
    if (broadcast_shapes(bias.shape(), scores) != scores) {
      invalid_model("the mask ", bias.shape(), " does not fit the scores ", scores);
    }
    inputs.push_back(broadcast(bias, broadcast_shapes(bias.shape(), {1, 1, 1, scores[3]})));
  }
  return queries.builder().add(rule, queries.type(), shape, inputs);
}

Value recur(Value gates, Value weights, Value h, Value last_input, const Recurrent& rule) {
  expect_float32({gates, weights, h, last_input});
  const int64_t units = h.size(-1);
  const int64_t width = gate_count(rule.cell) * units;
  if (h.rank() != 2 || gates.shape() != Dims{gates.size(0), h.size(0), width} ||
      weights.shape() != Dims{units, width} ||
      (rule.cell != Cell::plain && last_input.shape() != (rule.cell == Cell::gru ? Dims{units} : h.shape()))) {
    invalid_model("the gates ", gates.shape(), " and the weights ", weights.shape(), " do not fit the state ",
                  h.shape());
  }
  if (!weights.is_constant()) unsupported("the recurrent weights are computed at run time");
  Builder& builder = gates.builder();
  const Dims shape{gates.size(0) + (rule.cell == Cell::lstm ? 1 : 0), h.size(0), units};
  if (gates.size(0) == 0 && rule.cell == Cell::lstm) return reshape(last_input, shape);
  std::vector inputs{gates, builder.constant(builder.as_constant(weights)), h};
  if (rule.cell != Cell::plain) inputs.push_back(last_input);
  return builder.add(rule, gates.type(), shape, inputs);
}

}  // namespace tercel

// LSTM, RNN and SVDF: in floats, with quantized weights only, or wholly in integers. Their states are variables.
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "graph/ops_integer.hpp"
#include "import/formulas.hpp"
#include "import/rearrange.hpp"
#include "import/recurrence.hpp"
#include "import/tflite/dynamic_range.hpp"

namespace tercel::tflite {
namespace {

// An LSTM's inputs, counted from its first weights. Each starts a list with one for each gate, but for the
// projection's.
namespace lstm_input {
constexpr size_t recurrent_weights = 4, peepholes = 8, biases = 11, projection = 15, projection_bias = 16, norms = 19;
}

// In an integer LSTM, what a gate's curve reads is an int16 in these steps.
constexpr double gate_step = 0x1p-12;
// The intermediates of an integer LSTM are the sums of its gates, and then h before the projection.
constexpr size_t hidden_intermediate = 4;

// Null for tanh.
Transform read_activation(const Node& node) {
  return node.choice<Transform>("activation", {std::identity(), relu, relu_n1_to_1, relu6, nullptr});
}

// A clip of 0 is none.
float read_limit(const Node& node, std::string_view name) { return node.real(name) > 0 ? node.real(name) : INFINITY; }

Value on_grid(Value x, const Target& target) { return dequantize({quantize(x, target), target.grid}); }

// `curve` of x, once that is rounded to an int16 in steps of `step`.
Transform tabulated(Op curve, Value step) {
  return [=](Value x) {
    return tabulate(round_to(DType::int16, x / step, 0.0),
                    [&](Value steps) { return apply(curve, cast(steps, DType::float32) * step); });
  };
}

// Where the inputs of one direction start.
struct Direction {
  size_t weights;
  size_t state;
  size_t auxiliary_weights = 0;
};

// What a node says, apart from its operands.
struct Settings {
  Cell cell;
  MatrixProduct product;
  Transform activation;
  bool is_time_major = true;
  bool merges_outputs = true;
  float cell_limit = INFINITY;
  float projection_limit = INFINITY;
  // Empty unless it is an integer LSTM.
  std::vector<Coding> intermediates;
};

// Lowers one direction of one node.
class Layer {
 public:
  Layer(const Settings& settings, const Inputs& in, const Direction& where)
      : settings_(settings), in_(in), where_(where) {}

  // The last state is as its variables hold it.
  Sequence run(const Quantized& x, Value auxiliary, bool is_reversed) const {
    const bool is_lstm = settings_.cell == Cell::lstm;
    Recurrence layer{settings_.cell, is_reversed};
    layer.candidate = settings_.activation;
    const Quantized weights = stacked(where_.weights + (is_lstm ? lstm_input::recurrent_weights : 1));
    const Quantized h = operand(where_.state);
    layer.weights = weights.integers;
    if (weights.grid.scale) layer.product = [&](Value last) { return times(last, h.grid, weights, {}); };
    Value gates = settings_.product(x, stacked(where_.weights), input_bias(), {});
    if (auxiliary) gates = gates + times(auxiliary, {}, stacked(where_.auxiliary_weights), {});
    const auto rows = [&](const Quantized& state) { return reshape(real_value(state), {gates.size(1), -1}); };
    const auto stored = [](Value state, const Quantized& like) {
      return reshape(like.grid.scale ? quantize(state, {like.grid}) : state, like.integers.shape());
    };
    if (!is_lstm) {
      const Sequence result = run_layer(layer, gates, {rows(h)});
      return {result.outputs, {stored(result.last.h, h)}};
    }
    const Quantized c = operand(where_.state + 1);
    describe_lstm(layer);
    if (is_integer()) gates = describe_integers(layer, c.grid, gates);
    const Sequence result = run_layer(layer, gates, {rows(h), rows(c)});
    return {result.outputs, {stored(result.last.h, h), stored(result.last.c, c)}};
  }

 private:
  bool is_integer() const { return !settings_.intermediates.empty(); }
  Quantized operand(size_t index) const {
    return in_[index] ? settings_.product.codings.input(in_, index) : Quantized();
  }
  Quantized own(size_t offset) const { return operand(where_.weights + offset); }
  // Only an LSTM of one direction has inputs that far.
  bool has_norms() const { return where_.auxiliary_weights == 0 && own(lstm_input::norms + 1).integers; }
  // Without weights of its own, the input gate is 1 less the forget gate: the sigmoid of the negated sum.
  bool is_coupled() const { return settings_.cell == Cell::lstm && !own(0).integers; }

  // The product of real x, which lies on `grid` if there is one.
  Value times(Value x, const Grid& grid, const Quantized& weights, Value bias, const Target& target = {}) const {
    return settings_.product({grid.scale ? quantize(x, {grid}) : x, grid}, weights, bias, target);
  }

  // The gates' weights from input `first` on, as [depth, gates * units].
  Quantized stacked(size_t first) const {
    std::vector<Value> integers;
    std::vector<Value> scales;
    std::vector<Value> zeros;
    for (int64_t gate = 0; gate < gate_count(settings_.cell); ++gate) {
      const bool is_negated = gate == 0 && is_coupled();
      const auto [weights, grid] = operand(first + (is_negated ? 1 : gate));
      if (weights.rank() != 2) invalid_model("expected weights [units,inputs], got ", weights.shape());
      integers.push_back(is_negated && !grid.scale ? -weights : weights);
      if (!grid.scale) continue;
      scales.push_back(as_list(is_negated ? -grid.scale : grid.scale, weights.size(0)));
      zeros.push_back(as_list(grid.zero, weights.size(0)));
    }
    return {flipped(concat(integers, 0)), scales.empty() ? Grid() : Grid{concat(scales, 0), concat(zeros, 0)}};
  }

  // Gate `gate` of the list that starts at `offset`.
  Quantized of_gate(size_t offset, int gate) const { return own(offset + (gate == 0 && is_coupled() ? 1 : gate)); }

  // None where the biases follow the normalization.
  Value input_bias() const {
    if (settings_.cell != Cell::lstm) return own(2).integers;
    if (has_norms()) return {};
    std::array<Value, 4> biases;
    for (int gate = 0; gate < 4; ++gate) biases[gate] = of_gate(lstm_input::biases, gate).integers;
    // Integers count steps of a scale that is negated already.
    if (is_coupled() && is_float(biases[0].type())) biases[0] = -biases[0];
    return concat(biases, 0);
  }

  Grid intermediate(size_t index) const {
    settings_.intermediates[index].require();
    return settings_.intermediates[index].grid(in_.builder);
  }

  // The input gate's sums are on the forget gate's grid where the two are coupled.
  Grid sum_grid(int gate) const { return intermediate(gate == 0 && is_coupled() ? 1 : gate); }

  Value normalized(Value sum, int gate) const {
    constexpr float epsilon = 1e-8F;
    const Quantized scale = of_gate(lstm_input::norms, gate);
    Value shift = cast(of_gate(lstm_input::biases, gate).integers, DType::float32);
    if (gate == 0 && is_coupled()) shift = -shift;
    if (!is_integer()) return normalize(sum, -1, real_value(scale), shift, {epsilon});
    // The host sums float64, in one order.
    const Value levels = cast(quantize(sum, {sum_grid(gate)}), DType::float64);
    const Value centred = levels - reduce(levels, Reduction::mean, {-1});
    const Value standard = centred / sqrt(reduce(square(centred), Reduction::mean, {-1}) + epsilon);
    return cast(standard, DType::float32) * real_value(scale) + shift * scale.grid.scale * 0x1p-10;
  }

  Value projected(Value h) const {
    const Grid hidden = is_integer() ? intermediate(hidden_intermediate) : Grid();
    const Quantized weights = own(lstm_input::projection);
    if (!weights.integers) return on_grid(h, {hidden});
    const Target target{operand(where_.state).grid, -settings_.projection_limit, settings_.projection_limit};
    const Value result =
        times(h, hidden, rearranged(weights, flipped), own(lstm_input::projection_bias).integers, target);
    return real_value({result, target.grid});
  }

  void describe_lstm(Recurrence& layer) const {
    layer.output = settings_.activation;
    layer.cell_limit = settings_.cell_limit;
    if (own(lstm_input::peepholes + 1).integers) {
      const auto peephole = [&](int index) { return real_value(of_gate(lstm_input::peepholes, index)); };
      layer.peepholes = {is_coupled() ? -peephole(0) : peephole(0), peephole(1), Value(), peephole(2)};
    }
    if (has_norms()) layer.normalize_gate = [this](Value sum, int gate) { return normalized(sum, gate); };
    if (is_integer() || own(lstm_input::projection).integers) layer.keep_h = [this](Value h) { return projected(h); };
  }

  // Gives `gates` saturated, as the int16 that hold them do before the recurrent product is added.
  Value describe_integers(Recurrence& layer, const Grid& c, Value gates) const {
    const Value step = in_.builder.scalar(gate_step, DType::float32);
    layer.gate = tabulated(Op::sigmoid, step);
    layer.candidate = tabulated(Op::tanh, step);
    layer.output = tabulated(Op::tanh, c.scale);
    layer.keep_c = [c](Value x) { return on_grid(x, {c}); };
    std::array<Value, 4> steps;
    for (int gate = 0; gate < 4; ++gate)
      steps[gate] = as_list(has_norms() ? sum_grid(gate).scale : step, gates.size(2) / 4);
    const Value limit = concat(steps, 0) * INT16_MAX;
    return clamp(gates, -limit, limit);
  }

  const Settings& settings_;
  const Inputs& in_;
  Direction where_;
};

// An auxiliary input without weights of its own is what the backward direction reads.
std::vector<Value> lower_layers(const Settings& settings, std::span<const Direction> directions, size_t auxiliary_index,
                                const Inputs& in) {
  const bool is_one_step = in[0].rank() == 2;
  const auto by_time = [&](Value x) {
    if (x.rank() != (is_one_step ? 2 : 3)) invalid_model("expected an input of rank 2 or 3, got ", x.shape());
    return is_one_step ? unsqueeze(x, {0}) : settings.is_time_major ? x : move_axis(x, 0, 1);
  };
  const Codings& codings = settings.product.codings;
  const Value auxiliary = directions.size() > 1 && in[auxiliary_index] ? by_time(in[auxiliary_index]) : Value();
  const bool is_added = auxiliary && in[directions[0].auxiliary_weights + (settings.cell == Cell::lstm ? 1 : 0)];
  std::vector<Value> results;
  std::vector<Value> states;
  for (const Direction& where : directions) {
    const bool is_reversed = !results.empty();
    const Quantized x{is_reversed && auxiliary && !is_added ? auxiliary : by_time(in[0]), codings.input(in, 0).grid};
    const auto [outputs, last] = Layer(settings, in, where).run(x, is_added ? auxiliary : Value(), is_reversed);
    results.push_back(quantize(is_one_step ? squeeze(outputs, {0}) : by_time(outputs), codings.target(in)));
    states.push_back(last.h);
    if (last.c) states.push_back(last.c);
  }
  if (settings.merges_outputs) results = {concat(results, -1)};
  results.insert(results.end(), states.begin(), states.end());
  return results;
}

Lowering layers(Node& node, Settings settings, std::vector<Direction> directions, size_t auxiliary_index = 0) {
  node.expect_outputs(settings.merges_outputs ? 1 : 2);
  if (!is_float(node.input_type(0))) {
    settings.intermediates = node.intermediates();
    if (settings.cell != Cell::lstm || directions.size() > 1 || settings.activation ||
        settings.intermediates.size() != hidden_intermediate + 1) {
      unsupported("the only integer layer is an LSTM of one direction, with tanh and 5 intermediates");
    }
    node.require({directions[0].state, directions[0].state + 1});
    settings.product.codings.required({directions[0].state, directions[0].state + 1});
  }
  return [settings = std::move(settings), directions = std::move(directions), auxiliary_index](const Inputs& in) {
    return lower_layers(settings, directions, auxiliary_index, in);
  };
}

Settings lstm_settings(Node& node) {
  node.require({2});
  return {.cell = Cell::lstm,
          .product = MatrixProduct(node, 2),
          .activation = read_activation(node),
          .cell_limit = read_limit(node, "cell_clip"),
          .projection_limit = read_limit(node, "proj_clip")};
}

Lowering lstm(Node& node) {
  node.options(14, {"activation", "cell_clip", "proj_clip", "kernel_type", "asymmetric_quantize_inputs"});
  if (node.flag("kernel_type")) unsupported("the basic kernel_type is not supported");
  node.updates({18, 19});
  return layers(node, lstm_settings(node), {{1, 18}});
}

Lowering sequence_lstm(Node& node) {
  node.options(71, {"activation", "cell_clip", "proj_clip", "time_major", "asymmetric_quantize_inputs",
                    "diagonal_recurrent_tensors"});
  if (node.flag("diagonal_recurrent_tensors")) unsupported("diagonal_recurrent_tensors is not supported");
  node.updates({18, 19});
  Settings settings = lstm_settings(node);
  settings.is_time_major = node.flag("time_major");
  return layers(node, std::move(settings), {{1, 18}});
}

Lowering bidirectional_lstm(Node& node) {
  node.options(69,
               {"activation", "cell_clip", "proj_clip", "merge_outputs", "time_major", "asymmetric_quantize_inputs"});
  node.updates({35, 36, 37, 38});
  Settings settings = lstm_settings(node);
  settings.is_time_major = node.flag("time_major", true);
  settings.merges_outputs = node.flag("merge_outputs");
  return layers(node, std::move(settings), {{1, 35, 40}, {18, 37, 44}}, 39);
}

Lowering rnn(Node& node) {
  node.options(7, {"activation", "asymmetric_quantize_inputs"});
  node.updates({4});
  return layers(node, {Cell::plain, MatrixProduct(node), read_activation(node)}, {{1, 4}});
}

Lowering sequence_rnn(Node& node) {
  node.options(31, {"time_major", "activation", "asymmetric_quantize_inputs"});
  node.updates({4});
  return layers(node, {Cell::plain, MatrixProduct(node), read_activation(node), node.flag("time_major")}, {{1, 4}});
}

Lowering bidirectional_rnn(Node& node) {
  node.options(70, {"time_major", "activation", "merge_outputs", "asymmetric_quantize_inputs"});
  node.updates({4, 8});
  return layers(
      node,
      {Cell::plain, MatrixProduct(node), read_activation(node), node.flag("time_major"), node.flag("merge_outputs")},
      {{1, 4, 10}, {5, 8, 11}}, 9);
}

// The inputs are x, weights [filters, inputs], weights [filters, memory], a bias, and each filter's latest results.
Lowering svdf(Node& node) {
  node.options(6, {"rank", "activation", "asymmetric_quantize_inputs"});
  node.require({4});
  node.updates({4});
  const MatrixProduct product(node);
  if (!is_float(node.input_type(0))) product.codings.required({2, 4});
  return [product, rank = node.integer("rank"), activation = read_activation(node)](const Inputs& in) {
    const Quantized taps = product.codings.input(in, 2);
    const Quantized state = product.codings.input(in, 4);
    const int64_t batch = in[0].size(0);
    const int64_t filters = in[2].size(0);
    const int64_t memory = in[2].size(1);
    if (rank < 1 || filters % rank != 0) invalid_model("rank ", rank, " does not divide ", filters, " filters");
    const Quantized weights = rearranged(product.codings.input(in, 1), flipped);
    const Value newest = reshape(product(product.codings.input(in, 0), weights, {}, {state.grid}), {batch, filters, 1});
    const Value kept = concat(std::array{slice(reshape(in[4], {batch, filters, memory}), 2, 1, memory - 1), newest}, 2);
    const auto sums = [&](Value terms) {
      const Value all =
          squeeze(reduce(reshape(terms, {batch, filters / rank, rank * memory}), Reduction::sum, {2}), {2});
      return in[3] ? all + cast(in[3], all.type()) : all;
    };
    const auto centred = [](Value x, Value zero) { return cast(x, DType::int64) - cast(zero, DType::int64); };
    const Value result =
        state.grid.scale ? cast(sums(centred(kept, state.grid.zero) * centred(in[2], taps.grid.zero)), DType::float32) *
                               (state.grid.scale * taps.grid.scale)
                         : sums(kept * real_value(taps));
    return std::vector{quantize(activation ? activation(result) : tanh(result), product.codings.target(in)),
                       reshape(kept, in[4].shape())};
  };
}

}  // namespace

Operators recurrent_operators() {
  return {
      {"BIDIRECTIONAL_SEQUENCE_LSTM", 1, 48, bidirectional_lstm},
      {"BIDIRECTIONAL_SEQUENCE_RNN", 9, 12, bidirectional_rnn},
      {"LSTM", 1, 24, lstm},
      {"RNN", 5, 5, rnn},
      {"SVDF", 3, 5, svdf},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", 1, 24, sequence_lstm},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", 5, 5, sequence_rnn},
  };
}

}  // namespace tercel::tflite

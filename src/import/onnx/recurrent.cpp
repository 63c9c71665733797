// LSTM, GRU and RNN.
#include <algorithm>
#include <cctype>
#include <cmath>
#include <string>

#include "base/arithmetic.hpp"
#include "graph/ops_quantized.hpp"
#include "import/formulas.hpp"
#include "import/halves.hpp"
#include "import/numbers.hpp"
#include "import/onnx/node.hpp"
#include "import/rearrange.hpp"
#include "import/recurrence.hpp"

namespace tercel::onnx {
namespace {

namespace input {
constexpr size_t x = 0, weights = 1, recurrent_weights = 2, bias = 3, lengths = 4, h = 5, c = 6, peepholes = 7,
                 weights_scale = 8, recurrent_scale = 10;
}

// The node's activations, in order. Each takes as many of the listed parameters as it has.
class Activations {
 public:
  explicit Activations(Node& node)
      : names_(node.strings("activations")),
        alphas_{node.reals("activation_alpha")},
        betas_{node.reals("activation_beta")},
        limit_(node.real("clip", INFINITY)) {
    if (!(limit_ > 0)) invalid_model("clip ", limit_, " is not positive");
  }

  // Null for the cell's `usual` one.
  Transform next(std::string_view usual, bool is_clipped = true) {
    if (!names_.empty() && taken_ == names_.size()) invalid_model(names_.size(), " activations are too few");
    std::string name(names_.empty() ? usual : names_[taken_++]);
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
    const Transform curve = named(name);
    if (!is_clipped || std::isinf(limit_)) return name == usual ? nullptr : curve;
    return [curve, limit = limit_](Value x) { return curve(clamp(x, -limit, limit)); };
  }

 private:
  struct Parameters {
    double next(double otherwise) { return taken < values.size() ? values[taken++] : otherwise; }
    std::vector<float> values;
    size_t taken = 0;
  };

  Transform named(std::string_view name) {
    if (name == "sigmoid") return [](Value x) { return apply(Op::sigmoid, x); };
    if (name == "tanh") return [](Value x) { return tanh(x); };
    if (name == "relu") return relu;
    if (name == "softsign") return softsign;
    if (name == "softplus") return softplus;
    if (name == "elu") return [a = alphas_.next(1)](Value x) { return elu(x, a); };
    if (name == "leakyrelu") return [a = alphas_.next(0.01F)](Value x) { return apply(Op::prelu, x, a); };
    if (name == "thresholdedrelu") return [a = alphas_.next(1)](Value x) { return thresholded_relu(x, a); };
    if (name == "affine") return [a = alphas_.next(1), b = betas_.next(0)](Value x) { return x * a + b; };
    if (name == "scaledtanh") return [a = alphas_.next(1), b = betas_.next(1)](Value x) { return tanh(x * b) * a; };
    if (name != "hardsigmoid") unsupported("the activation \"", name, "\" is not supported");
    return [a = alphas_.next(0.2F), b = betas_.next(0.5F)](Value x) { return hard_sigmoid(x, a, b); };
  }

  std::vector<std::string_view> names_;
  size_t taken_ = 0;
  Parameters alphas_;
  Parameters betas_;
  float limit_;
};

// The sequences joined along `axis` of their outputs, which is the batch or follows the steps.
Sequence joined(const std::vector<Sequence>& parts, int axis) {
  std::vector<Value> outputs;
  std::vector<Value> h;
  std::vector<Value> c;
  for (const Sequence& part : parts) {
    outputs.push_back(part.outputs);
    h.push_back(part.last.h);
    if (part.last.c) c.push_back(part.last.c);
  }
  return {concat(outputs, axis), {concat(h, axis - 1), c.empty() ? Value() : concat(c, axis - 1)}};
}

CellState each_of(const CellState& state, const Transform& move) {
  return {move(state.h), state.c ? move(state.c) : Value()};
}

// Neighbours in the batch that have one length run together. Beyond its length a sequence gives zeros.
Sequence run_ragged(const Recurrence& layer, Value gates, const CellState& first, Value lengths) {
  const int64_t steps = gates.size(0);
  const std::vector<int64_t> all = read_integers(lengths, gates.size(1));
  std::vector<Sequence> parts;
  for (auto start = all.begin(); start != all.end();) {
    const int64_t length = *start;
    if (length < 0 || length > steps) invalid_argument("the sequence length ", length, " is not in 0..", steps);
    const auto end = std::find_if(start, all.end(), [&](int64_t other) { return other != length; });
    const auto rows = [&](Value x) { return slice(x, -2, start - all.begin(), end - start); };
    Sequence part = run_layer(layer, rows(slice(gates, 0, 0, length)), each_of(first, rows));
    part.outputs = pad(part.outputs, {0, 0, 0}, {steps - length, 0, 0}, 0.0);
    if (length == 0) part.last = each_of(part.last, [](Value x) { return zeros(x.builder(), x.shape(), x.type()); });
    parts.push_back(part);
    start = end;
  }
  return joined(parts, 1);
}

class Layer {
 public:
  Layer(Node& node, Cell cell, bool is_quantized)
      : cell_(cell),
        is_quantized_(is_quantized),
        units_(node.integer("hidden_size", 0)),
        is_batch_first_(node.flag("layout")),
        resets_last_(cell == Cell::gru && node.integer("linear_before_reset", 0) != 0),
        output_count_(node.output_count()) {
    if (output_count_ > (cell == Cell::lstm ? 3 : 2)) invalid_model(output_count_, " outputs are too many");
    const bool couples_gates = cell == Cell::lstm && node.flag("input_forget");
    Activations activations(node);
    for (const bool is_reversed : node.choice<std::vector<bool>>(
             "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}})) {
      Recurrence& direction = directions_.emplace_back(Recurrence{cell, is_reversed});
      direction.couples_gates = couples_gates;
      if (cell != Cell::plain) direction.gate = activations.next("sigmoid");
      direction.candidate = activations.next("tanh");
      if (cell == Cell::lstm) direction.output = activations.next("tanh", /*is_clipped=*/false);
    }
  }

  std::vector<Value> operator()(const Inputs& in) const {
    if (in[input::x].rank() != 3) invalid_model("expected an input of rank 3, got ", in[input::x].shape());
    std::vector<Sequence> parts;
    for (int64_t side = 0; side < std::ssize(directions_); ++side) {
      const Sequence part = run_direction(in, side);
      parts.push_back({unsqueeze(part.outputs, {1}), each_of(part.last, [](Value x) { return unsqueeze(x, {0}); })});
    }
    const Sequence all = joined(parts, 1);
    const CellState last = each_of(all.last, [&](Value x) { return in_layout(x); });
    std::vector results{is_batch_first_ ? move_axis(all.outputs, 2, 0) : all.outputs, last.h, last.c};
    results.resize(output_count_);
    return results;
  }

 private:
  // Between the node's layout and that with the batch second.
  Value in_layout(Value x) const { return is_batch_first_ ? move_axis(x, 0, 1) : x; }

  // One direction's part of `x`, which must have `shape`.
  Value part_of(Value x, int64_t side, Dims shape, std::string_view name) const {
    shape.insert(0, std::ssize(directions_));
    if (x.shape() != shape) invalid_model("expected ", name, " of shape ", shape, ", got ", x.shape());
    return squeeze(slice(x, 0, side, 1), {0});
  }

  // The format orders an LSTM's gates i, o, f, g, here along the last axis.
  Value in_gate_order(Value x) const {
    if (cell_ != Cell::lstm) return x;
    const std::vector<Value> gates = split_evenly(x, -1, 4);
    return concat(std::array{gates[0], gates[2], gates[3], gates[1]}, -1);
  }

  // [depth, width].
  Value matrix(Value x, int64_t side, int64_t depth, int64_t width, std::string_view name) const {
    return in_gate_order(is_quantized_ ? part_of(x, side, {depth, width}, name)
                                       : move_axis(part_of(x, side, {width, depth}, name), 0, 1));
  }

  // x is quantized as a whole, to meet weights whose scale and zero point are the inputs from `scale` on.
  Value quantized_product(const Inputs& in, Value x, Value weights, size_t scale, int64_t side, Value bias) const {
    const auto parameter = [&](Value all) {
      return all.rank() == 1 ? part_of(all, side, {}, "a scale or zero point")
                             : in_gate_order(part_of(all, side, {weights.size(1)}, "scales or zero points"));
    };
    const Grid grid = make_grid(parameter(in[scale]), parameter(in[scale + 1]), weights.type(), weights.shape(), 1);
    return matmul(quantize_dynamically(x, axes_between(0, x.rank())), {weights, grid}, bias, {});
  }

  // All of the biases that can join the input's product; none if there are none. The rest goes to `layer`.
  Value fold_biases(const Inputs& in, int64_t side, int64_t units, Recurrence& layer) const {
    if (resets_last_) layer.reset_bias = zeros(in.builder, {units});
    if (!in[input::bias]) return {};
    std::vector<Value> halves =
        split_evenly(part_of(in[input::bias], side, {2 * gate_count(cell_) * units}, "B"), 0, 2);
    if (resets_last_) {
      layer.reset_bias = slice(halves[1], 0, 2 * units, units);
      halves[1] = pad(slice(halves[1], 0, 0, 2 * units), {0}, {units}, 0.0);
    }
    return in_gate_order(halves[0] + halves[1]);
  }

  Sequence run_direction(const Inputs& in, int64_t side) const {
    const Value x = in_layout(in[input::x]);
    const int64_t units = units_ != 0 ? units_ : in[input::recurrent_weights].size(is_quantized_ ? 1 : 2);
    const int64_t width = checked_multiply(gate_count(cell_), units);
    Recurrence layer = directions_[side];
    layer.weights = matrix(in[input::recurrent_weights], side, units, width, "R");
    if (is_quantized_) {
      layer.product = [&](Value h) {
        return quantized_product(in, h, layer.weights, input::recurrent_scale, side, {});
      };
    }
    if (in[input::peepholes]) {
      const std::vector<Value> iof = split_evenly(part_of(in[input::peepholes], side, {3 * units}, "P"), 0, 3);
      layer.peepholes = {iof[0], iof[2], Value(), iof[1]};
    }
    const Value weights = matrix(in[input::weights], side, x.size(2), width, "W");
    const Value bias = fold_biases(in, side, units, layer);
    const Value gates =
        is_quantized_ ? quantized_product(in, x, weights, input::weights_scale, side, bias) : affine(x, weights, bias);
    const auto initial = [&](Value given) {
      const Dims shape{x.size(1), units};
      return given ? part_of(in_layout(given), side, shape, "an initial state") : zeros(in.builder, shape);
    };
    const CellState first{initial(in[input::h]), cell_ == Cell::lstm ? initial(in[input::c]) : Value()};
    const bool is_ragged = in[input::lengths] && x.size(1) > 0;
    return is_ragged ? run_ragged(layer, gates, first, in[input::lengths]) : run_layer(layer, gates, first);
  }

  Cell cell_;
  bool is_quantized_;
  int64_t units_;
  bool is_batch_first_;
  bool resets_last_;
  size_t output_count_;
  std::vector<Recurrence> directions_;
};

template <Cell cell, bool is_quantized = false>
Lowering read_layer(Node& node) {
  return Layer(node, cell, is_quantized);
}

}  // namespace

Operators recurrent_operators() {
  const Operators all{
      {"GRU", 3, 6, read_layer<Cell::gru>},
      {"LSTM", 3, 8, read_layer<Cell::lstm>},
      {"RNN", 3, 6, read_layer<Cell::plain>},
      {"com.microsoft.DynamicQuantizeLSTM", 3, 12, read_layer<Cell::lstm, true>},
  };
  return each(in_float32, all);
}

}  // namespace tercel::onnx

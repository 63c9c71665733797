#include "import/recurrence.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/error.hpp"
#include "import/formulas.hpp"
#include "import/rearrange.hpp"

namespace tercel {
namespace {

// Each step of a cell that is not the primitive's adds its own nodes to the plan.
constexpr int64_t most_unrolled_steps = 2048;

Value through(const Transform& transform, Value x) { return transform ? transform(x) : x; }
Value through(const Transform& transform, Op otherwise, Value x) {
  return transform ? transform(x) : apply(otherwise, x);
}

Value recurrent_product(const Recurrence& layer, Value h) {
  return layer.product ? layer.product(h) : matmul(h, layer.weights);
}

Value gru_step(const Recurrence& layer, Value x, Value h) {
  const int64_t units = h.size(1);
  const auto switches = [&](Value all) { return slice(all, 1, 0, 2 * units); };
  const auto last_gate = [&](Value all) { return slice(all, 1, 2 * units, units); };
  const std::vector<Value> zq =
      split_evenly(through(layer.gate, Op::sigmoid, switches(x) + matmul(h, switches(layer.weights))), 1, 2);
  const Value recalled = layer.reset_bias ? zq[1] * (matmul(h, last_gate(layer.weights)) + layer.reset_bias)
                                          : matmul(zq[1] * h, last_gate(layer.weights));
  const Value n = through(layer.candidate, Op::tanh, last_gate(x) + recalled);
  return n + zq[0] * (h - n);
}

CellState lstm_step(const Recurrence& layer, Value x, const CellState& state) {
  const std::vector<Value> sums = split_evenly(x + recurrent_product(layer, state.h), 1, 4);
  const auto sum = [&](int gate, Value c) {
    const Value all = layer.peepholes[gate] ? sums[gate] + c * layer.peepholes[gate] : sums[gate];
    return layer.normalize_gate ? layer.normalize_gate(all, gate) : all;
  };
  const Value input = through(layer.gate, Op::sigmoid, sum(0, state.c));
  const Value forget = layer.couples_gates ? 1.0 - input : through(layer.gate, Op::sigmoid, sum(1, state.c));
  Value c = forget * state.c + input * through(layer.candidate, Op::tanh, sum(2, state.c));
  if (!std::isinf(layer.cell_limit)) c = clamp(c, -layer.cell_limit, layer.cell_limit);
  c = through(layer.keep_c, c);
  const Value h = through(layer.gate, Op::sigmoid, sum(3, c)) * through(layer.output, Op::tanh, c);
  return {through(layer.keep_h, h), c};
}

CellState step(const Recurrence& layer, Value x, const CellState& state) {
  if (layer.cell == Cell::lstm) return lstm_step(layer, x, state);
  if (layer.cell == Cell::gru) return {gru_step(layer, x, state.h)};
  return {through(layer.candidate, Op::tanh, x + recurrent_product(layer, state.h))};
}

Value step_of(Value sequence, int64_t index) { return squeeze(slice(sequence, 0, index, 1), {0}); }

Sequence unroll(const Recurrence& layer, Value gates, CellState state) {
  if (gates.size(0) > most_unrolled_steps) {
    unsupported("this kind of cell runs for at most ", most_unrolled_steps, " steps, not ", gates.size(0));
  }
  const Dims shape = state.h.shape();
  std::vector<Value> outputs;
  for (int64_t i = 0; i < gates.size(0); ++i) {
    state = step(layer, step_of(gates, i), state);
    if (state.h.shape() != shape) invalid_model("the output ", state.h.shape(), " does not fit the state ", shape);
    outputs.push_back(unsqueeze(state.h, {0}));
  }
  return {concat(outputs, 0), state};
}

bool is_primitive(const Recurrence& layer) {
  const bool has_peepholes = std::ranges::any_of(layer.peepholes, [](Value x) { return static_cast<bool>(x); });
  return !layer.product && layer.weights.is_constant() && !layer.gate && !layer.candidate && !layer.output &&
         (layer.cell != Cell::gru || layer.reset_bias) && !layer.couples_gates && !has_peepholes &&
         !layer.normalize_gate && !layer.keep_c && !layer.keep_h;
}

Sequence run_primitive(const Recurrence& layer, Value gates, const CellState& first) {
  const int64_t steps = gates.size(0);
  const Value all = recur(gates, layer.weights, first.h, layer.cell == Cell::gru ? layer.reset_bias : first.c,
                          {layer.cell, layer.cell_limit});
  return {slice(all, 0, 0, steps), {step_of(all, steps - 1), first.c ? step_of(all, steps) : Value()}};
}

}  // namespace

Sequence run_layer(const Recurrence& layer, Value gates, const CellState& first) {
  const Dims units = (layer.cell == Cell::lstm ? first.c : first.h).shape();
  if (first.h.rank() != 2 || units.rank() != 2 || first.h.size(0) != units[0] ||
      gates.shape() != Dims{gates.size(0), units[0], gate_count(layer.cell) * units[1]}) {
    invalid_model("the gates ", gates.shape(), " (steps, batch, gates * units) do not fit the state ", units);
  }
  if (gates.size(0) == 0) return {broadcast(first.h, {0, units[0], first.h.size(1)}), first};
  if (layer.is_reversed) gates = reversed(gates, 0);
  Sequence result = is_primitive(layer) ? run_primitive(layer, gates, first) : unroll(layer, gates, first);
  if (layer.is_reversed) result.outputs = reversed(result.outputs, 0);
  return result;
}

}  // namespace tercel

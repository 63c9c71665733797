// Recurrent layers, after the product of their input, which the formats take for all steps at once.
#pragma once

#include <array>
#include <functional>
#include <limits>

#include "graph/ops.hpp"

namespace tercel {

using Transform = std::function<Value(Value)>;

// One direction of a layer: `cell` as primitives.hpp describes it, but for the members that are set.
struct Recurrence {
  Cell cell = Cell::lstm;
  bool is_reversed = false;
  // [size of h, gates * units].
  Value weights;
  // In place of the product of h and `weights`.
  Transform product;
  // In place of the sigmoid, of the tanh of a gate, and of the tanh of c.
  Transform gate;
  Transform candidate;
  Transform output;

  // A GRU's [units]. If it has none, its gate q scales h before the product for n.
  Value reset_bias;

  // The rest is an LSTM's.
  float cell_limit = std::numeric_limits<float>::infinity();
  // Whether the forget gate is 1 less the input gate.
  bool couples_gates = false;
  // For each gate, none or [units]: it sees c times these. The last gate sees the new c.
  std::array<Value, 4> peepholes;
  // Applied to the sum for each gate, by its number.
  std::function<Value(Value sum, int gate)> normalize_gate;
  // Applied to each new c and h.
  Transform keep_c;
  Transform keep_h;
};

// [batch, units] each. Only an LSTM has c.
struct CellState {
  Value h;
  Value c;
};

struct Sequence {
  Value outputs;  // h for each step
  CellState last;
};

// `gates` is [steps, batch, gates * units].
Sequence run_layer(const Recurrence& layer, Value gates, const CellState& first);

}  // namespace tercel

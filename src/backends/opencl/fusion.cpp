#include "backends/opencl/fusion.hpp"

#include <algorithm>

namespace tercel::opencl {
namespace {

bool has_one_reader(const PlacedGraph& placed, NodeId id) {
  return placed.uses[id] == 1 && placed.places[id].block == id;
}

// The window, with the Map that reads it as input number `input` at the end of its expression.
Node followed_by(Node window, const Node& map, int input) {
  const int steps = static_cast<int>(window.expression.size());
  for (Instruction step : map.expression) {
    for (int i = 0; i < operand_count(step.op); ++i) step.arguments[i] += steps;
    if (step.op == Op::input && step.arguments[0] == input) {
      step = {Op::cast, step.type, {steps - 1}};
    } else if (step.op == Op::input) {
      window.inputs.push_back(map.inputs[step.arguments[0]]);
      step.arguments[0] = static_cast<int>(window.inputs.size()) - 1;
    }
    window.expression.push_back(step);
  }
  window.type = map.type;
  return window;
}

// How many of its first inputs are operands of products.
size_t rounded_inputs(const Node& node) { return node.as<Attention>() ? 3 : node.integer_sum() ? 1 : 0; }

bool can_write_halves(const Node& node) {
  return node.type == DType::float32 &&
         (rounded_inputs(node) > 0 || node.as<Map>() || node.as<Pool>() || node.as<Normalize>());
}

}  // namespace

Fusion::Fusion(const PlacedGraph& placed, Precision precision)
    : graph_(placed.graph), is_absorbed_(graph_.size()), is_narrow_(graph_.size()) {
  for (const NodeId id : placed.work)
    graph_[id].as<Map>() ? absorb_window(placed, id) : absorb_producer(placed, graph_[id]);
  if (precision == Precision::fast) narrow(placed);
}

// The passes end a window's expression where it quantizes, as before a residual sum.
void Fusion::absorb_window(const PlacedGraph& placed, NodeId id) {
  const Node& map = graph_[id];
  const auto is_function = [](const Instruction& step) { return is_transcendental(step.op); };
  if (!fits_float32(map.expression) || std::ranges::any_of(map.expression, is_function)) return;
  for (int input = 0; input < std::ssize(map.inputs); ++input) {
    const NodeId before = map.inputs[input];
    const Node& window = graph_[before];
    if (!window.integer_sum() || window.expression.empty() || window.shape != map.shape ||
        !has_one_reader(placed, before))
      continue;
    merged_.emplace(id, followed_by(window, map, input));
    is_absorbed_[before] = true;
    return;
  }
}

void Fusion::absorb_producer(const PlacedGraph& placed, const Node& reader) {
  const Dot* dot = reader.as<Dot>();
  if (!dot || dot->window != Window{} || dot->groups != 1) return;
  const Node& image = node(reader.inputs[0]);
  const bool is_cheap = image.as<Depthwise>() || (image.as<Map>() && fits_float32(image.expression));
  if (is_cheap && has_one_reader(placed, reader.inputs[0]) && image.shape[3] % 4 == 0)
    is_absorbed_[reader.inputs[0]] = true;
}

void Fusion::narrow(const PlacedGraph& placed) {
  const auto keep_wide = [&](NodeId id) { is_narrow_[placed.places[id].block] = false; };
  for (const NodeId id : placed.work) is_narrow_[placed.places[id].block] = true;
  for (const NodeId id : placed.work) {
    const Node& node = graph_[id];
    if (!can_write_halves(node)) keep_wide(id);
    for (size_t input = rounded_inputs(node); input < node.inputs.size(); ++input) keep_wide(node.inputs[input]);
    for (const Instruction& step : node.expression) {
      if (step.op == Op::input) keep_wide(node.inputs[step.arguments[0]]);
    }
  }
  std::ranges::for_each(graph_.outputs, keep_wide);
}

std::vector<NodeId> Fusion::nodes_of(NodeId id) const {
  std::vector<NodeId> nodes{id};
  for (size_t next = 0; next < nodes.size(); ++next) {
    for (const NodeId input : graph_[nodes[next]].inputs) {
      if (is_absorbed(input)) nodes.push_back(input);
    }
  }
  std::ranges::sort(nodes);
  return nodes;
}

}  // namespace tercel::opencl

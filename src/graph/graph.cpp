#include "graph/graph.hpp"

#include <array>

#include "base/arithmetic.hpp"

namespace tercel {

int64_t Node::bytes() const { return checked_multiply(shape.count(), size_of(type)); }

std::string_view Node::primitive_name() const {
  static constexpr std::array names{
      "input",   "constant",    "view",    "copy",      "map",       "dot",       "depthwise", "pool",     "resize",
      "reduce",  "arg_extreme", "softmax", "pad",       "concat",    "gather",    "lookup",    "non_zero", "suppress",
      "scatter", "running_sum", "random",  "normalize", "attention", "recurrent", "sort",      "custom"};
  static_assert(names.size() == std::variant_size_v<Primitive>);
  return names[primitive.index()];
}

const IntegerSum* Node::integer_sum() const {
  return as<Dot>() ? &as<Dot>()->integer : as<Depthwise>() ? &as<Depthwise>()->integer : nullptr;
}

size_t Node::own_inputs() const {
  if (as<Map>()) return 0;
  if (const IntegerSum* sum = integer_sum()) return sum->is_scaled ? 4 : 3;
  return as<Pool>() || as<Resize>() ? 1 : inputs.size();
}

Graph::Graph(const Graph& other) : outputs(other.outputs) {
  for (const Node* node : other.nodes_) add(Node(*node));
}

void Graph::add(Node&& node) {
  constexpr size_t chunk_size = 32;
  if (nodes_.size() % chunk_size == 0) chunks_.emplace_back().reserve(chunk_size);
  nodes_.push_back(&chunks_.back().emplace_back(std::move(node)));
}

std::vector<int> Graph::use_counts() const {
  std::vector<int> uses(size());
  for (const NodeId id : outputs) ++uses[id];
  for (NodeId id = size() - 1; id >= 0; --id) {
    if (uses[id] == 0) continue;
    for (const NodeId input : nodes_[id]->inputs) ++uses[input];
  }
  return uses;
}

}  // namespace tercel

#include <array>

#include "backends/custom/custom.hpp"

namespace tercel::custom {
namespace {

const char* name_of(Op op) {
  static constexpr std::array names{
      "input",       "result", "literal", "cast",       "bitcast",  "negate",   "abs",     "sign",
      "floor",       "ceil",   "round",   "sqrt",       "exp",      "log",      "sin",     "cos",
      "tanh",        "erf",    "sigmoid", "add",        "subtract", "multiply", "divide",  "remainder",
      "power",       "min",    "max",     "prelu",      "bit_and",  "bit_or",   "bit_xor", "shift_left",
      "shift_right", "equal",  "less",    "less_equal", "quantize", "select"};
  static_assert(names.size() == static_cast<size_t>(Op::select) + 1);
  return names[static_cast<size_t>(op)];
}

int64_t flag(bool value) { return value ? 1 : 0; }

template <class Enum>
std::string word(Enum value, std::initializer_list<const char*> names) {
  return names.begin()[static_cast<size_t>(value)];
}

Attributes with_window(const Window& window, Attributes attributes) {
  const auto both = [&](int64_t WindowAxis::* field) { return std::vector{window[0].*field, window[1].*field}; };
  attributes.insert({{"size", both(&WindowAxis::size)},
                     {"stride", both(&WindowAxis::stride)},
                     {"dilation", both(&WindowAxis::dilation)},
                     {"before", both(&WindowAxis::before)},
                     {"after", both(&WindowAxis::after)},
                     {"spread", both(&WindowAxis::spread)}});
  return attributes;
}

Attributes attributes_of(const Depthwise& sum) {
  return with_window(sum.window, {{"image_zero", sum.integer.image_zero},
                                  {"weight_zero", sum.integer.weight_zero},
                                  {"is_scaled", flag(sum.integer.is_scaled)}});
}
Attributes attributes_of(const Dot& dot) {
  Attributes attributes = attributes_of(Depthwise{dot.window, dot.integer});
  attributes["groups"] = dot.groups;
  return attributes;
}
Attributes attributes_of(const Pool& pool) {
  return with_window(pool.window, {{"kind", word(pool.kind, {"max", "average", "padded_average"})}});
}
Attributes attributes_of(const Reduce& reduce) {
  return {{"kind", word(reduce.kind, {"sum", "mean", "product", "min", "max"})},
          {"first", reduce.first},
          {"last", reduce.last}};
}
Attributes attributes_of(const ArgExtreme& extreme) {
  return {{"axis", extreme.axis}, {"largest", flag(extreme.largest)}, {"last_of_equals", flag(extreme.last_of_equals)}};
}
Attributes attributes_of(const Normalize& norm) { return {{"epsilon", norm.epsilon}, {"centres", flag(norm.centres)}}; }
Attributes attributes_of(const Attention& attention) {
  return {{"scale", attention.scale}, {"horizon", attention.horizon}, {"zeroes_nan", flag(attention.zeroes_nan)}};
}
Attributes attributes_of(const Softmax& softmax) { return {{"axis", softmax.axis}}; }
Attributes attributes_of(const Map& /*map*/) { return {}; }
Attributes attributes_of(const Lookup& /*lookup*/) { return {}; }

BackendNode::Value value_of(const Graph& graph, const Node& node) {
  const Node& holder = node.as<View>() ? graph[node.inputs[0]] : node;
  return {node.type, {node.shape.begin(), node.shape.end()}, holder.as<Known>() != nullptr};
}

}  // namespace

std::optional<BackendNode> describe(const Graph& graph, const Node& node) {
  std::optional<BackendNode> described;
  const auto begin = [&](const auto& primitive) {
    if constexpr (requires { attributes_of(primitive); })
      described = {std::string(node.name), std::string(node.primitive_name()), attributes_of(primitive)};
  };
  std::visit(begin, node.primitive);
  if (!described) return described;
  for (const NodeId input : node.inputs) described->inputs.push_back(value_of(graph, graph[input]));
  described->output = value_of(graph, node);
  for (const Instruction& step : node.expression)
    described->expression.push_back({name_of(step.op), step.type, step.arguments, step.value});
  return described;
}

}  // namespace tercel::custom

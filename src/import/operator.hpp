// An importer is a table of operators. Each reads its node once, at load, and gives a Lowering, which is replayed for
// every new set of input shapes. `Node` is the format's own view of a node.
#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <span>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "graph/ops.hpp"
#include "graph/program.hpp"

namespace tercel {

struct Inputs {
  Builder& builder;
  std::span<const Value> values;

  // No value for an optional input that was left out.
  Value operator[](size_t index) const { return index < values.size() ? values[index] : Value(); }
};

// Any function from Inputs to one Value, or to a vector of them. It owns all that it needs of the node.
struct Lowering {
  template <std::invocable<const Inputs&> Function>
  Lowering(Function function)  // NOLINT(google-explicit-constructor): so that an operator can return a lambda
      : lower([function = std::move(function)](Builder& builder, std::span<const Value> values) {
          return std::vector<Value>{function(Inputs{builder, values})};
        }) {}

  decltype(Operation::lower) lower;
};

inline constexpr size_t any_number = std::numeric_limits<size_t>::max();

template <class Node>
struct Operator {
  using Reader = std::function<Lowering(Node&)>;

  Operator(std::string_view name, size_t least_inputs, size_t most_inputs, Reader read)
      : name(name), least_inputs(least_inputs), most_inputs(most_inputs), read(std::move(read)) {}

  // The other forms are for operators without attributes.
  Operator(std::string_view name, size_t least_inputs, size_t most_inputs, Value (*lower)(const Inputs&))
      : Operator(name, least_inputs, most_inputs, always(lower)) {}
  Operator(std::string_view name, Value (*formula)(Value))
      : Operator(name, 1, 1, always([formula](const Inputs& in) { return formula(in[0]); })) {}
  Operator(std::string_view name, Value (*formula)(Value, Value))
      : Operator(name, 2, 2, always([formula](const Inputs& in) { return formula(in[0], in[1]); })) {}
  Operator(std::string_view name, Op op)
      : Operator(name, operand_count(op), operand_count(op), always([op](const Inputs& in) {
                   return operand_count(op) == 1 ? apply(op, in[0]) : apply(op, in[0], in[1]);
                 })) {}

  // Gives `operation` its lowering. The node's `finish` refuses whatever the operator did not read.
  void bind(Node& node, Operation& operation) const {
    const std::vector<Slot>& inputs = operation.inputs;
    if (inputs.size() > most_inputs) invalid_model("expected at most ", most_inputs, " inputs, got ", inputs.size());
    for (size_t i = 0; i < least_inputs; ++i) {
      if (i >= inputs.size() || inputs[i] == no_slot) invalid_model("the required input ", i, " is missing");
    }
    if (operation.outputs.empty()) invalid_model("the node has no output");
    operation.lower = read(node).lower;
    node.finish();
  }

  std::string_view name;
  size_t least_inputs;
  size_t most_inputs;
  Reader read;

 private:
  static Reader always(Lowering lowering) {
    return [lowering = std::move(lowering)](Node&) { return lowering; };
  }
};

// `entries`, each adapted in one `way`.
template <class Node>
std::vector<Operator<Node>> each(Operator<Node> (*way)(Operator<Node>), std::vector<Operator<Node>> entries) {
  for (Operator<Node>& entry : entries) entry = way(std::move(entry));
  return entries;
}

template <class Node>
class OperatorTable {
 public:
  OperatorTable(std::initializer_list<std::vector<Operator<Node>>> families) {
    for (const auto& family : families) {
      for (const Operator<Node>& entry : family) operators_.emplace(entry.name, entry);
    }
  }

  bool has(std::string_view name) const { return operators_.contains(name); }
  std::vector<std::string_view> names() const {
    std::vector<std::string_view> all;
    all.reserve(operators_.size());
    for (const auto& entry : operators_) all.push_back(entry.first);
    return all;
  }

  const Operator<Node>& at(std::string_view name) const {
    const auto found = operators_.find(name);
    if (found == operators_.end()) unsupported("the operator is not supported");
    return found->second;
  }

 private:
  std::unordered_map<std::string_view, Operator<Node>> operators_;
};

}  // namespace tercel

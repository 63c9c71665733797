#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "import/onnx/node.hpp"

namespace tercel::onnx {

// A graph that is a node's attribute. Its ports have only as much as the file declares.
struct Subgraph {
  Block block;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

// A node that becomes several operations, or one with more slots than it names.
struct Control {
  const Operation& operation;
  Node& node;
  Context& context;
  Draft& draft;
  // A parameter gets an outline if its argument has one.
  std::function<Subgraph(const Message& graph, std::span<const Slot> arguments)> read_subgraph;

  // Throws unless the attribute's graph has so many inputs, and at least so many outputs.
  Subgraph subgraph(std::string_view name, size_t inputs, size_t outputs, std::span<const Slot> arguments = {}) const;
  // The operation's inputs, from number `first` on. None may be left out.
  std::vector<Slot> inputs_from(size_t first) const;
  Operation part(std::vector<Slot> inputs, std::vector<Slot> outputs, Lowering formula) const {
    return operation.part(std::move(inputs), std::move(outputs), std::move(formula.lower));
  }
};

// Gives the operations that do what the node says.
using ControlReader = std::function<std::vector<Operation>(const Control& control)>;
using ControlTable = std::unordered_map<std::string_view, ControlReader>;
// If, Loop and Scan.
ControlTable control_operators();

}  // namespace tercel::onnx

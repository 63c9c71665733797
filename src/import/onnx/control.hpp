#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "import/draft.hpp"
#include "import/onnx/node.hpp"

namespace tercel::onnx {

// A graph that is a node's attribute. Its ports have only as much as the file declares.
struct Subgraph {
  Block block;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

struct Control {
  const Operation& operation;
  Node& node;
  Draft& draft;
  std::function<Subgraph(const Message& graph)> read_subgraph;
};

// Gives the operations that do what the node says.
using ControlReader = std::vector<Operation> (*)(const Control& control);
// Null unless `type` is If, Loop or Scan.
ControlReader control_reader(std::string_view type);

}  // namespace tercel::onnx

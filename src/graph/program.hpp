// What parsing a file yields: operations without shapes. Each new set of input shapes replays it through a Builder.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "graph/builder.hpp"
#include "tercel/model.hpp"

namespace tercel {

// Holds one tensor of the file. It is set once: as a constant, as an input, or by one operation.
using Slot = int;
// An optional input or output that was left out.
inline constexpr Slot no_slot = -1;

struct Operation {
  std::string name;  // the node's, in the file
  std::string type;  // "Conv"
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  // Gives a value for each output, from one for each input (none for `no_slot`). It must depend on nothing else, and
  // must let DataNeeded pass. Errors gain the file's and the node's name from the caller.
  std::function<std::vector<Value>(Builder& builder, std::span<const Value> inputs)> lower;
};

struct Program {
  std::string source;  // the file's name, for messages
  std::string format;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Slot> input_slots;
  std::vector<Slot> output_slots;
  // One entry a slot; null where it is no constant.
  std::vector<ConstantPtr> constants;
  // Each reads only slots that are set before it.
  std::vector<Operation> operations;
};

}  // namespace tercel

// What parsing a file yields: operations without shapes. Each new set of input shapes replays it through a Builder.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/budget.hpp"
#include "base/memory.hpp"
#include "graph/builder.hpp"
#include "tercel/model.hpp"

namespace tercel {

// Holds one tensor of the file. Unless it is a Variable's, it is set once: as a constant, as an input or a parameter,
// or by one operation. Blocks share the program's slots, so they may read whatever is set before them.
using Slot = int;
// An optional input or output that was left out.
inline constexpr Slot no_slot = -1;

struct Branch;
struct Loop;

struct Operation {
  std::string name;  // the node's, in the file
  std::string type;  // "Conv"
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  // Gives a value for each output, from one for each input (none for `no_slot`). It must depend on nothing else, and
  // must let DataNeeded pass. Errors gain the file's and the node's name from the caller.
  std::function<std::vector<Value>(Builder& builder, std::span<const Value> inputs)> lower;
  // Control flow has one of these instead. Inputs beyond those that it names only serve to order the operations.
  std::shared_ptr<const Branch> branch;
  std::shared_ptr<const Loop> loop;

  // Operations that do a part of this one's work, and so have its name and its type.
  Operation part(std::vector<Slot> from, std::vector<Slot> to, decltype(lower) lowering = nullptr) const;
  Operation assignment(std::vector<Slot> from, std::vector<Slot> to) const;
};

struct Block {
  std::vector<Slot> parameters;
  std::vector<Operation> operations;
  std::vector<Slot> results;
};

// (condition of one element): the results of one of the blocks, which have no parameters. Their shapes may differ.
struct Branch {
  Block if_true;
  Block if_false;
};

// (most rounds or none, first condition or none, carried values...): the carried values after the last round, and then
// the stacks. The body's parameters are the round's number, as an int64 scalar from 0, and the carried values. Its
// results are the next condition or none, the carried values, whose shapes may change, and a piece for each stack.
struct Loop {
  Block body;
  // For each stack, what it is after no rounds. Otherwise it has the pieces along a new first axis.
  std::vector<ConstantPtr> empty_stacks;
};

// A value that a session keeps from one run to the next. Any number of operations may set its slot, and they run in
// the program's order. The programs of one file share the variables that have one name.
struct Variable {
  std::string name;
  Slot slot = 0;
  ConstantPtr initial;
};

struct Program;

// Another way into the file, with ports of its own.
struct Signature {
  std::string name;
  std::function<Program()> read;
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
  std::vector<Variable> variables;
  // Run once, at load: what they leave in the variables is what a session starts from. They read no input.
  std::vector<Operation> setup;
  std::vector<Signature> signatures;
  Metadata metadata;
  // The whole file, if it needs no others.
  SharedBytes file;
  // Where the format numbers its tensors: a list of them, and the program that has some as further outputs.
  std::function<std::vector<Port>()> tensors;
  std::function<Program(std::span<const int> tensor_indices)> with_outputs;
  std::shared_ptr<Budget> budget = Budget::current();
};

}  // namespace tercel

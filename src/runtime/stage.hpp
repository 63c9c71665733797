// A run is a chain of stages. Most models need one. A stage ends at each shape or branch that depends on data and at
// each round of a loop that is not unrolled, and the next is planned once that data is known.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plan/planner.hpp"
#include "runtime/code.hpp"

namespace tercel {

// A value that exists before a stage begins: a constant, or the elements that the session holds for the slot.
struct SlotValue {
  Slot slot = 0;
  DType type = DType::float32;
  Strided layout;
  ConstantPtr constant;
};

// Where a replay begins.
struct Checkpoint {
  size_t position = 0;
  std::vector<SlotValue> values;
  // The data that this command has asked for so far.
  std::vector<ConstantPtr> answers;

  // Equal for equal checkpoints, and different for others so long as both exist.
  std::string key() const;
};

struct Stage {
  // Its inputs are numbered by slot. In the last stage its outputs are the model's, and then the variables.
  std::unique_ptr<const SplitPlan> plan;
  // In any other, they are the slots in `saved`, a piece for each of `stacks` if it `appends`, and then the data that
  // the next stage's plan needs. If it does not append, the stacks begin anew.
  std::vector<Slot> saved;
  std::vector<Slot> stacks;
  bool appends = false;
  std::optional<Checkpoint> next;
  std::string next_key;
};

// Most operations of an exported model only compute shapes, most of which stay the same from one replay to the next. So
// a command that has folded is not lowered again while its inputs are the same constants.
struct Folding {
  std::array<ConstantPtr, 4> inputs;
  ConstantPtr result;
};

// `foldings` has an entry for each command, and passes from one call to the next.
Stage plan_stage(const Code& code, std::span<Folding> foldings, const Checkpoint& start, ConstantPool& constants,
                 const Planner& planner);

// Each of the program's variables after its setup.
std::vector<ConstantPtr> initial_values(const Program& program, ConstantPool& constants);

}  // namespace tercel

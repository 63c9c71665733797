// A run is a chain of stages. Most models need one; each shape that depends on data ends a stage, and the next is
// planned once that data is known.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "graph/program.hpp"
#include "plan/plan.hpp"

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
  size_t operation = 0;
  std::vector<SlotValue> values;
  // The data that this operation has asked for so far.
  std::vector<ConstantPtr> answers;
};

struct Stage {
  // Its inputs are numbered by slot. In the last stage its outputs are the model's.
  std::unique_ptr<const Plan> plan;
  // In any other, they are the slots in `saved`, and then the data that the next stage's plan needs.
  std::vector<Slot> saved;
  std::optional<Checkpoint> next;
};

Stage plan_stage(const Program& program, const Checkpoint& start, ConstantPool& constants, const Backend& backend);

}  // namespace tercel

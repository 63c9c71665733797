#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/program.hpp"

namespace tercel {

// A program, while a file is read into it. Wherever it takes operations, it puts each after those whose results it
// reads, and otherwise keeps their order. It throws if a slot is set twice, is never set, or depends on itself.
class Draft {
 public:
  explicit Draft(std::string format) { program_.format = std::move(format); }

  // `name` is for messages, and must outlive the draft.
  Slot new_slot(std::string_view name = {});
  Slot new_variable(std::string name, ConstantPtr initial);
  // A reader calls this before it reads so many operators, `depth` subgraphs or calls deep. Throws past a limit.
  void count_operators(size_t count, size_t depth);
  size_t variable_count() const { return program_.variables.size(); }
  bool is_variable(Slot slot) const { return is_variable_[slot]; }
  // Null where the slot is no constant.
  ConstantPtr& constant(Slot slot) { return program_.constants[slot]; }

  // These add to the operation's inputs what its blocks read from outside.
  void set_branch(Operation& operation, Branch branch) const;
  void set_loop(Operation& operation, Loop loop) const;

  // All but the ports and the signatures.
  Program finish(Block main, Block setup = {});

 private:
  // Adds to `outer` the slots that the block reads but does not set.
  void order(Block& block, std::vector<Slot>& outer) const;

  Program program_;
  std::vector<std::string_view> names_;
  std::vector<bool> is_variable_;
  size_t operators_ = 0;
};

}  // namespace tercel

// A program's operations in one list, with jumps for its control flow, so that a position is all that a replay needs
// to stop and go on.
#pragma once

#include <deque>
#include <vector>

#include "graph/program.hpp"

namespace tercel {

// A loop's pieces go into memory that the executor keeps for `slot`. Meanwhile the slot's value only tells their type
// and shape: it is an empty constant [0, piece...], or a scalar before the first.
struct Stack {
  Slot slot = 0;
  Slot piece = 0;
  ConstantPtr empty;
};

struct Command {
  enum class Kind : uint8_t {
    lower,
    jump,
    jump_unless,  // its operation's first input
    // Unless the loop is unrolled, every round begins a stage, in which nothing `carried` is constant, so that one plan
    // serves them all. The operation's input is the answer that it waits for: -1 to go on, or else the stacks' height,
    // to jump.
    round,
  };
  Kind kind = Kind::lower;
  const Operation* operation = nullptr;
  size_t target = 0;
  std::vector<Slot> carried;
  std::vector<Stack> stacks;
};

class Code {
 public:
  // Both must outlive the code.
  Code(const Program& program, const std::vector<Operation>& operations);
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;

  const Program& program() const { return program_; }
  const std::vector<Command>& commands() const { return commands_; }
  // The program's, and then the code's own.
  Slot slot_count() const { return static_cast<Slot>(spans_.size()); }
  // Whether the value that the slot has on reaching `position` may still be read.
  bool is_live(Slot slot, size_t position) const {
    return spans_[slot].begin <= position && position < spans_[slot].end;
  }

 private:
  struct Span {
    size_t begin = 0;
    size_t end = 0;
  };

  Slot new_slot();
  size_t add(Command::Kind kind, const Operation* operation);
  size_t add(Command::Kind kind, Operation own);
  void add_operations(const std::vector<Operation>& operations);
  void add_branch(const Operation& operation);
  void add_loop(const Operation& operation);

  const Program& program_;
  std::vector<Command> commands_;
  std::deque<Operation> own_operations_;
  std::vector<Span> spans_;
};

}  // namespace tercel

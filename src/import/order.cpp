#include "import/order.hpp"

#include <utility>
#include <vector>

#include "base/error.hpp"

namespace tercel {
namespace {

// In place of an operation's number.
constexpr int nobody = -1;
constexpr int given = -2;

// For each slot, the operation that sets it.
std::vector<int> find_writers(const Program& program, std::span<const std::string_view> names) {
  std::vector<int> writers;
  writers.reserve(names.size());
  for (const ConstantPtr& constant : program.constants) writers.push_back(constant ? given : nobody);
  const auto write = [&](const std::vector<Slot>& slots, int writer) {
    for (const Slot slot : slots) {
      if (slot == no_slot) continue;
      if (std::exchange(writers[slot], writer) != nobody) invalid_model("tensor \"", names[slot], "\" is set twice");
    }
  };
  const auto read = [&](const std::vector<Slot>& slots) {
    for (const Slot slot : slots) {
      if (slot != no_slot && writers[slot] == nobody) invalid_model("tensor \"", names[slot], "\" is never set");
    }
  };
  write(program.input_slots, given);
  for (int i = 0; i < std::ssize(program.operations); ++i) write(program.operations[i].outputs, i);
  for (const Operation& operation : program.operations) read(operation.inputs);
  read(program.output_slots);
  return writers;
}

}  // namespace

void order_operations(Program& program, std::span<const std::string_view> names) {
  const std::vector<int> writers = find_writers(program, names);
  enum class State : uint8_t { unseen, waiting, placed };
  std::vector<State> states(program.operations.size(), State::unseen);
  std::vector<Operation> ordered;
  std::vector<std::pair<int, size_t>> waiting;  // operations, each with the next input to look at
  const auto visit = [&](int index) {
    if (states[index] != State::unseen) return;
    states[index] = State::waiting;
    waiting.emplace_back(index, 0);
  };
  for (int first = 0; first < std::ssize(states); ++first) {
    for (visit(first); !waiting.empty();) {
      auto& [index, next] = waiting.back();
      Operation& operation = program.operations[index];
      if (next == operation.inputs.size()) {
        states[index] = State::placed;
        ordered.push_back(std::move(operation));
        waiting.pop_back();
      } else if (const Slot slot = operation.inputs[next++]; slot != no_slot && writers[slot] != given) {
        if (states[writers[slot]] == State::waiting) invalid_model("tensor \"", names[slot], "\" depends on itself");
        visit(writers[slot]);
      }
    }
  }
  program.operations = std::move(ordered);
}

}  // namespace tercel

#include "import/draft.hpp"

#include <unordered_map>
#include <utility>

#include "base/error.hpp"

namespace tercel {
namespace {

// In place of an operation's number: the slot has its value when the block begins.
constexpr int given = -1;
// For each slot, the operation that sets it.
using Writers = std::unordered_map<Slot, int>;

void sort_operations(std::vector<Operation>& operations, const Writers& writers,
                     std::span<const std::string_view> names) {
  enum class State : uint8_t { unseen, waiting, placed };
  std::vector<State> states(operations.size(), State::unseen);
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
      Operation& operation = operations[index];
      if (next == operation.inputs.size()) {
        states[index] = State::placed;
        ordered.push_back(std::move(operation));
        waiting.pop_back();
      } else if (const auto found = writers.find(operation.inputs[next++]);
                 found != writers.end() && found->second != given) {
        const auto [slot, writer] = *found;
        if (states[writer] == State::waiting) invalid_model("tensor \"", names[slot], "\" depends on itself");
        visit(writer);
      }
    }
  }
  operations = std::move(ordered);
}

}  // namespace

Slot Draft::new_slot(std::string_view name) {
  expect_within(&Limits::nodes, static_cast<double>(names_.size() + 1), "tensors");
  names_.push_back(name);
  is_variable_.push_back(false);
  program_.constants.emplace_back();
  return static_cast<Slot>(names_.size()) - 1;
}

Slot Draft::new_variable(std::string name, ConstantPtr initial) {
  const Slot slot = new_slot();
  is_variable_[slot] = true;
  program_.variables.push_back({std::move(name), slot, std::move(initial)});
  return slot;
}

void Draft::count_operators(size_t count, size_t depth) {
  expect_within(&Limits::nesting, static_cast<double>(depth), "levels of subgraphs or calls");
  expect_within(&Limits::nodes, static_cast<double>(operators_ += count), "operators");
  BudgetScope::take_heap(static_cast<int64_t>(count), 2 * sizeof(Operation));
}

void Draft::order(Block& block, std::vector<Slot>& outer) const {
  Writers writers;
  const auto write = [&](const std::vector<Slot>& slots, int writer) {
    for (const Slot slot : slots) {
      if (slot == no_slot || is_variable_[slot]) continue;
      if (program_.constants[slot] || !writers.emplace(slot, writer).second) {
        invalid_model("tensor \"", names_[slot], "\" is set twice");
      }
    }
  };
  const auto read = [&](const std::vector<Slot>& slots) {
    for (const Slot slot : slots) {
      if (slot == no_slot || is_variable_[slot] || program_.constants[slot]) continue;
      if (writers.try_emplace(slot, given).second) outer.push_back(slot);
    }
  };
  write(block.parameters, given);
  for (int i = 0; i < std::ssize(block.operations); ++i) write(block.operations[i].outputs, i);
  for (const Operation& operation : block.operations) read(operation.inputs);
  read(block.results);
  sort_operations(block.operations, writers, names_);
}

void Draft::set_branch(Operation& operation, Branch branch) const {
  order(branch.if_true, operation.inputs);
  order(branch.if_false, operation.inputs);
  operation.branch = std::make_shared<Branch>(std::move(branch));
}

void Draft::set_loop(Operation& operation, Loop loop) const {
  order(loop.body, operation.inputs);
  operation.loop = std::make_shared<Loop>(std::move(loop));
}

Program Draft::finish(Block main, Block setup) {
  std::vector<Slot> unset;
  order(main, unset);
  order(setup, unset);
  if (!unset.empty()) invalid_model("tensor \"", names_[unset[0]], "\" is never set");
  program_.input_slots = std::move(main.parameters);
  program_.operations = std::move(main.operations);
  program_.output_slots = std::move(main.results);
  program_.setup = std::move(setup.operations);
  return std::move(program_);
}

}  // namespace tercel

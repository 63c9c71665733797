#include "runtime/stage.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "graph/ops.hpp"

namespace tercel {
namespace {

class Replay {
 public:
  Replay(const Code& code, std::span<Folding> foldings, const Checkpoint& start, ConstantPool& constants)
      : code_(code),
        foldings_(foldings),
        program_(code.program()),
        start_(start),
        builder_(constants),
        values_(code.slot_count()),
        known_(code.slot_count()),
        position_(start.position),
        answers_(start.answers) {
    for (size_t slot = 0; slot < program_.constants.size(); ++slot) known_[slot] = &program_.constants[slot];
    for (const SlotValue& value : start.values) {
      set(value.slot, value.constant ? builder_.constant(value.constant) : held(value));
      first_values_.push_back(values_[value.slot]);
    }
  }

  // Goes on to the end of the code and gives nothing, or else gives the value that it must know to go further.
  Value advance() {
    try {
      while (position_ < code_.commands().size()) {
        const Command& command = code_.commands()[position_];
        const Operation& operation = *command.operation;
        builder_.begin_operation(operation.name, answers_);
        const size_t next = with_place([&] { return text("node \"", operation.name, "\" (", operation.type, ")"); },
                                       [&] { return follow(command); });
        has_jumped_back_ = next < std::exchange(position_, next);
        answers_ = {};
      }
    } catch (const DataNeeded& needed) {
      return needed.value;
    }
    return {};
  }

  Value value(Slot slot) {
    if (slot == no_slot) return {};
    if (!values_[slot] && known(slot)) values_[slot] = builder_.constant(*known_[slot]);
    return values_[slot];
  }

  Graph finish() {
    std::vector<Value> outputs;
    for (const Port& port : program_.outputs) {
      outputs.push_back(value(program_.output_slots[outputs.size()]));
      if (outputs.back().type() != port.type) {
        invalid_model("output \"", port.name, "\" is declared as ", port.type, ", but is ", outputs.back().type());
      }
    }
    for (const Variable& variable : program_.variables) outputs.push_back(value(variable.slot));
    return builder_.finish(outputs);
  }

  // Fills in all of `stage` but its plan, and returns the graph for that.
  Graph suspend(Value question, Stage& stage) {
    const Command& command = code_.commands()[position_];
    Checkpoint& next = stage.next.emplace(Checkpoint{position_, {}, {answers_.begin(), answers_.end()}});
    std::vector<Value> outputs;
    for (Slot slot = 0; slot < code_.slot_count(); ++slot) {
      const Value value = is_constant(slot) || !code_.is_live(slot, position_) ? Value() : this->value(slot);
      if (!value) continue;
      const bool is_known =
          value.is_constant() && (value.count() == 0 || std::ranges::count(command.carried, slot) == 0);
      if (const SlotValue* same = is_known ? nullptr : unchanged(slot)) {
        next.values.push_back(*same);
        continue;
      }
      next.values.push_back(
          {slot, value.type(), Strided::dense(value.shape()), is_known ? builder_.as_constant(value) : nullptr});
      if (is_known) continue;
      stage.saved.push_back(slot);
      outputs.push_back(value);
    }
    stage.appends = has_jumped_back_;
    for (const Stack& stack : command.stacks) {
      stage.stacks.push_back(stack.slot);
      if (stage.appends) outputs.push_back(value(stack.piece));
    }
    outputs.push_back(question);
    stage.next_key = next.key();
    return builder_.finish(outputs);
  }

 private:
  bool is_constant(Slot slot) const { return slot < std::ssize(program_.constants) && program_.constants[slot]; }

  // Null unless the slot holds a constant.
  const Constant* known(Slot slot) const { return known_[slot] ? known_[slot]->get() : nullptr; }

  void set(Slot slot, Value value) {
    expect_within(&Limits::rank, value.rank(), "axes");
    const Known* constant = value.node().as<Known>();
    values_[slot] = value;
    known_[slot] = constant ? &constant->constant : nullptr;
  }

  // Null unless the command has one output, and a few inputs that are all constants.
  Folding* folding_of(const Command& command) const {
    const Operation& operation = *command.operation;
    const bool suits = command.kind == Command::Kind::lower && !operation.inputs.empty() &&
                       operation.inputs.size() <= Folding().inputs.size() && operation.outputs.size() == 1 &&
                       operation.outputs[0] != no_slot &&
                       std::ranges::all_of(operation.inputs, [&](Slot slot) { return slot != no_slot && known(slot); });
    return suits ? &foldings_[position_] : nullptr;
  }

  bool repeats(const Folding& folding, const Operation& operation) {
    const auto is_same = [&](Slot slot, const ConstantPtr& input) { return known(slot) == input.get(); };
    if (!std::equal(operation.inputs.begin(), operation.inputs.end(), folding.inputs.begin(), is_same)) return false;
    values_[operation.outputs[0]] = {};
    known_[operation.outputs[0]] = &folding.result;
    return true;
  }

  // How the session held the slot when this stage began, if that is still its value.
  const SlotValue* unchanged(Slot slot) const {
    const auto found = std::ranges::find(start_.values, slot, &SlotValue::slot);
    if (found == start_.values.end() || found->constant) return nullptr;
    return first_values_[found - start_.values.begin()].id() == values_[slot].id() ? &*found : nullptr;
  }

  // A caller's strides are only a view, which kernels read in place.
  Value held(const SlotValue& value) {
    const Strided& layout = value.layout;
    if (layout.is_dense()) return builder_.input(value.slot, value.type, layout.shape);
    int64_t extent = layout.offset + 1;
    for (int axis = 0; axis < layout.rank(); ++axis) {
      extent += std::max<int64_t>(layout.strides[axis], 0) * (layout.shape[axis] - 1);
    }
    return builder_.view(builder_.input(value.slot, value.type, {extent}), layout);
  }

  // Returns the next position.
  size_t follow(const Command& command) {
    const Operation& operation = *command.operation;
    Folding* folding = folding_of(command);
    if (folding && repeats(*folding, operation)) return position_ + 1;
    inputs_.clear();
    for (const Slot slot : operation.inputs) inputs_.push_back(value(slot));
    switch (command.kind) {
      case Command::Kind::jump: return command.target;
      case Command::Kind::jump_unless:
        if (inputs_[0].count() != 1) invalid_model("the condition must have one element, but is ", inputs_[0].shape());
        return inputs_[0].reals()[0] != 0 ? position_ + 1 : command.target;
      case Command::Kind::round: return begin_round(command);
      case Command::Kind::lower: break;
    }
    const std::vector<Value> results = operation.lower(builder_, inputs_);
    for (size_t i = 0; i < operation.outputs.size(); ++i) {
      if (operation.outputs[i] == no_slot) continue;
      if (i >= results.size() || !results[i]) unsupported("output number ", i, " is not supported");
      set(operation.outputs[i], results[i]);
    }
    if (folding && known(operation.outputs[0])) {
      std::ranges::transform(inputs_, folding->inputs.begin(), [](Value x) { return x.node().as<Known>()->constant; });
      folding->result = *known_[operation.outputs[0]];
    }
    return position_ + 1;
  }

  // While a loop's rounds are known, they join the stage in which it began. Its counter then stays a constant, and so
  // do the slices that it picks, each of which would otherwise end a stage.
  bool unrolls(const Command& command) const {
    constexpr int most_nodes = 32'768;
    return command.stacks.empty() && inputs_[0].is_constant() && start_.position < position_ &&
           builder_.graph().size() < most_nodes;
  }

  size_t begin_round(const Command& command) {
    if (answers_.empty() && !unrolls(command)) throw DataNeeded{inputs_[0]};
    const int64_t height = (answers_.empty() ? inputs_[0] : builder_.constant(answers_[0])).integers()[0];
    if (height < 0) return position_ + 1;
    for (const Stack& stack : command.stacks) {
      const Value piece = value(stack.slot);
      Dims shape = piece.shape();
      if (height > 0) shape[0] = height;
      set(stack.slot, height > 0 ? builder_.input(stack.slot, piece.type(), shape) : builder_.constant(stack.empty));
    }
    return command.target;
  }

  const Code& code_;
  std::span<Folding> foldings_;
  const Program& program_;
  const Checkpoint& start_;
  Builder builder_;
  // By slot. A constant gets a value only when some operation is to be lowered on it.
  std::vector<Value> values_;
  std::vector<const ConstantPtr*> known_;
  // One for each of the start's values.
  std::vector<Value> first_values_;
  std::vector<Value> inputs_;
  size_t position_;
  std::span<const ConstantPtr> answers_;
  bool has_jumped_back_ = false;
};

}  // namespace

std::string Checkpoint::key() const {
  std::string key;
  const auto append = [&](auto number) { key.append(reinterpret_cast<const char*>(&number), sizeof number); };
  append(position);
  append(values.size());
  for (const auto& [slot, type, layout, constant] : values) {
    append(slot);
    append(reinterpret_cast<uintptr_t>(constant.get()));
    if (constant) continue;
    append(type);
    append(layout.rank());
    append(layout.offset);
    std::ranges::for_each(layout.shape, append);
    std::ranges::for_each(layout.strides, append);
  }
  append(answers.size());
  for (const ConstantPtr& answer : answers) append(reinterpret_cast<uintptr_t>(answer.get()));
  return key;
}

Stage plan_stage(const Code& code, std::span<Folding> foldings, const Checkpoint& start, ConstantPool& constants,
                 const Planner& planner) {
  return with_place([&] { return code.program().source; },
                    [&] {
                      const BudgetScope folding(code.program().budget, planner.should_stop);
                      Stage stage;
                      Replay replay(code, foldings, start, constants);
                      const Value question = replay.advance();
                      Graph graph = question ? replay.suspend(question, stage) : replay.finish();
                      stage.plan = planner.plan(std::move(graph), constants, static_cast<bool>(question));
                      return stage;
                    });
}

std::vector<ConstantPtr> initial_values(const Program& program, ConstantPool& constants) {
  Checkpoint start;
  for (const Variable& variable : program.variables)
    start.values.push_back({.slot = variable.slot, .constant = variable.initial});
  const Code code(program, program.setup);
  std::vector<Folding> foldings(code.commands().size());
  Replay replay(code, foldings, start, constants);
  if (replay.advance()) unsupported("so long a loop in the model's initialisation is not supported");
  std::vector<ConstantPtr> values;
  for (const Variable& variable : program.variables) {
    const Value value = replay.value(variable.slot);
    values.push_back(value.builder().as_constant(value));
  }
  return values;
}

}  // namespace tercel

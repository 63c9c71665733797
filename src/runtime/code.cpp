#include "runtime/code.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/error.hpp"
#include "graph/ops.hpp"

namespace tercel {
namespace {

using Kind = Command::Kind;
using Values = std::vector<Value>;

// (round, most rounds or none, condition or none): what a Kind::round waits for. Without stacks the height is left at
// 0, so that what follows the loop is planned once.
Value round_answer(std::span<const Value> in, bool has_stacks) {
  Value goes_on = in[2] ? cast(reshape(in[2], {}), DType::boolean) : in[0].builder().scalar(1, DType::boolean);
  if (in[1]) goes_on = min(goes_on, less(in[0], cast(reshape(in[1], {}), DType::int64)));
  return select(goes_on, -1.0, has_stacks ? in[0] : in[0].builder().scalar(0, DType::int64));
}

// The value of a Stack's slot once it has `piece` too.
Value stacked(Value stack, Value piece) {
  Dims shape = piece.shape();
  shape.insert(0, 0);
  if (stack.rank() > 0 && (stack.shape() != shape || stack.type() != piece.type())) {
    invalid_model("the rounds give both ", stack.type(), stack.shape().slice(1, stack.rank()), " and ", piece.type(),
                  piece.shape(), ", which cannot be stacked");
  }
  return piece.builder().constant(piece.builder().constants().literal(piece.type(), shape, {}));
}

}  // namespace

Code::Code(const Program& program, const std::vector<Operation>& operations)
    : program_(program), spans_(program.constants.size()) {
  add_operations(operations);
  constexpr size_t forever = std::numeric_limits<size_t>::max();
  for (const Slot slot : program.output_slots) spans_[slot].end = forever;
  for (const Variable& variable : program.variables) spans_[variable.slot] = {0, forever};
}

Slot Code::new_slot() {
  spans_.emplace_back();
  return slot_count() - 1;
}

size_t Code::add(Kind kind, const Operation* operation) {
  commands_.push_back({kind, operation});
  for (const Slot slot : operation->inputs) {
    if (slot != no_slot) spans_[slot].end = commands_.size();
  }
  for (const Slot slot : operation->outputs) {
    if (slot != no_slot && spans_[slot].begin == 0) spans_[slot].begin = commands_.size();
  }
  return commands_.size() - 1;
}

size_t Code::add(Kind kind, Operation own) { return add(kind, &own_operations_.emplace_back(std::move(own))); }

void Code::add_operations(const std::vector<Operation>& operations) {
  for (const Operation& operation : operations) {
    if (operation.branch) {
      add_branch(operation);
    } else if (operation.loop) {
      add_loop(operation);
    } else {
      add(Kind::lower, &operation);
    }
  }
}

void Code::add_branch(const Operation& operation) {
  const auto add_block = [&](const Block& block) {
    add_operations(block.operations);
    add(Kind::lower, operation.assignment(block.results, operation.outputs));
  };
  const size_t test = add(Kind::jump_unless, operation.part({operation.inputs[0]}, {}));
  add_block(operation.branch->if_true);
  const size_t skip = add(Kind::jump, operation.part({}, {}));
  commands_[test].target = commands_.size();
  add_block(operation.branch->if_false);
  commands_[skip].target = commands_.size();
}

void Code::add_loop(const Operation& operation) {
  const Block& body = operation.loop->body;
  const auto count = std::ssize(body.parameters) - 1;
  const Slot round = body.parameters[0];

  const Slot answer = new_slot();
  const auto add_formula = [&](std::vector<Slot> inputs, Slot output, const auto& formula) {
    const auto lower = [formula](Builder& builder, std::span<const Value> in) { return Values{formula(builder, in)}; };
    add(Kind::lower, operation.part(std::move(inputs), {output}, lower));
  };

  const auto add_zero = [&](Slot slot) {
    add_formula({}, slot, [](Builder& builder, auto /*in*/) { return builder.scalar(0, DType::int64); });
  };

  std::vector<Slot> state(body.parameters.begin() + 1, body.parameters.end());
  add(Kind::lower, operation.assignment({operation.inputs.begin() + 2, operation.inputs.begin() + 2 + count}, state));
  add_zero(round);
  std::vector<Stack> stacks;
  for (const ConstantPtr& empty : operation.loop->empty_stacks) {
    stacks.push_back({new_slot(), no_slot, empty});
    add_zero(stacks.back().slot);
  }
  const auto add_answer = [&](Slot condition) {
    add_formula({round, operation.inputs[0], condition}, answer,
                [has_stacks = !stacks.empty()](Builder& /*builder*/, auto in) { return round_answer(in, has_stacks); });
  };
  add_answer(operation.inputs[1]);

  const size_t head = add(Kind::round, operation.part({answer}, {}));
  add_operations(body.operations);
  std::vector<Slot> from(body.results.begin() + 1, body.results.begin() + 1 + count);
  std::vector<Slot> to = state;
  for (size_t index = 0; index < stacks.size(); ++index) {
    Stack& stack = stacks[index];
    from.push_back(body.results[1 + count + index]);
    to.push_back(stack.piece = new_slot());
    add_formula({stack.slot, from.back()}, stack.slot,
                [](Builder& /*builder*/, auto in) { return stacked(in[0], in[1]); });
  }
  const Slot next_condition = body.results[0] == no_slot ? no_slot : new_slot();
  from.push_back(body.results[0]);
  to.push_back(next_condition);
  add(Kind::lower, operation.assignment(from, to));
  add_formula({round}, round, [](Builder& /*builder*/, auto in) { return in[0] + 1.0; });
  add_answer(next_condition);
  commands_[add(Kind::jump, operation.part({}, {}))].target = head;

  // What is set before the loop and read in it is read again by the next round.
  for (Slot slot = 0; slot < slot_count(); ++slot) {
    Span& span = spans_[slot];
    if (span.begin <= head && span.end > head) span.end = commands_.size();
  }
  spans_[answer] = {};  // it reaches the next stage as the answer
  Command& command = commands_[head];
  command.target = commands_.size();
  command.carried = {round};
  for (int64_t index = 0; index < count; ++index) {
    if (body.results[1 + index] != state[index]) command.carried.push_back(state[index]);
  }
  for (const Variable& variable : program_.variables) command.carried.push_back(variable.slot);
  for (const Stack& stack : stacks) state.push_back(stack.slot);
  command.stacks = std::move(stacks);
  add(Kind::lower, operation.assignment(state, operation.outputs));
}

}  // namespace tercel

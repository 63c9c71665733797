#include "runtime/stage.hpp"

#include <utility>

#include "base/error.hpp"

namespace tercel {
namespace {

class Replay {
 public:
  Replay(const Program& program, const Checkpoint& start, ConstantPool& constants)
      : program_(program), start_(start), builder_(constants), values_(program.constants.size()) {
    for (const SlotValue& value : start.values) {
      values_[value.slot] = value.constant ? builder_.constant(value.constant) : held(value);
    }
  }

  // Fills in all of `stage` but its plan, and returns the graph for that.
  Graph run(Stage& stage) {
    for (size_t index = start_.operation; index < program_.operations.size(); ++index) {
      try {
        lower(index);
      } catch (const DataNeeded& needed) {
        return suspend(index, needed.value, stage);
      }
    }
    std::vector<Value> outputs = read(program_.output_slots);
    for (size_t index = 0; index < outputs.size(); ++index) {
      const Port& port = program_.outputs[index];
      if (outputs[index].type() != port.type) {
        invalid_model("output \"", port.name, "\" is declared as ", port.type, ", but is ", outputs[index].type());
      }
    }
    return builder_.finish(outputs);
  }

 private:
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

  std::vector<Value> read(const std::vector<Slot>& slots) {
    std::vector<Value> values;
    values.reserve(slots.size());
    for (const Slot slot : slots) {
      if (slot != no_slot && !values_[slot] && program_.constants[slot]) {
        values_[slot] = builder_.constant(program_.constants[slot]);
      }
      values.push_back(slot == no_slot ? Value() : values_[slot]);
    }
    return values;
  }

  std::span<const ConstantPtr> answers(size_t index) const {
    return index == start_.operation ? start_.answers : std::span<const ConstantPtr>();
  }

  void lower(size_t index) {
    const Operation& operation = program_.operations[index];
    builder_.begin_operation(operation.name, answers(index));
    with_place([&] { return text("node \"", operation.name, "\" (", operation.type, ")"); },
               [&] {
                 const std::vector<Value> results = operation.lower(builder_, read(operation.inputs));
                 for (size_t i = 0; i < operation.outputs.size(); ++i) {
                   if (operation.outputs[i] == no_slot) continue;
                   if (i >= results.size() || !results[i]) unsupported("output number ", i, " is not supported");
                   values_[operation.outputs[i]] = results[i];
                 }
               });
  }

  Graph suspend(size_t index, Value question, Stage& stage) {
    std::vector<bool> wanted(values_.size());
    for (const Slot slot : program_.output_slots) wanted[slot] = true;
    for (size_t later = index; later < program_.operations.size(); ++later) {
      for (const Slot slot : program_.operations[later].inputs) {
        if (slot != no_slot) wanted[slot] = true;
      }
    }
    Checkpoint& next = stage.next.emplace(Checkpoint{index, {}, {answers(index).begin(), answers(index).end()}});
    for (const SlotValue& value : start_.values) {
      if (wanted[value.slot]) next.values.push_back(value);
      wanted[value.slot] = false;
    }
    std::vector<Value> outputs;
    for (Slot slot = 0; slot < std::ssize(values_); ++slot) {
      const Value value = values_[slot];
      if (!wanted[slot] || !value || program_.constants[slot]) continue;
      next.values.push_back({slot, value.type(), Strided::dense(value.shape()), builder_.as_constant(value)});
      if (value.is_constant()) continue;
      stage.saved.push_back(slot);
      outputs.push_back(value);
    }
    outputs.push_back(question);
    return builder_.finish(outputs);
  }

  const Program& program_;
  const Checkpoint& start_;
  Builder builder_;
  std::vector<Value> values_;
};

}  // namespace

Stage plan_stage(const Program& program, const Checkpoint& start, ConstantPool& constants, const Backend& backend) {
  return with_place([&] { return program.source; },
                    [&] {
                      Stage stage;
                      Graph graph = Replay(program, start, constants).run(stage);
                      stage.plan = std::make_unique<Plan>(std::move(graph), constants, backend);
                      return stage;
                    });
}

}  // namespace tercel

#include <utility>

#include "base/error.hpp"
#include "graph/ops_coded.hpp"
#include "runtime/variant.hpp"
#include "tercel/inspect.hpp"

namespace tercel {
namespace {

std::vector<Value> as_floats(Builder& builder, std::span<const Value> in) {
  return {in[0].is_constant() ? builder.reals({}, {0}) : cast(decode(in[0]), DType::float32)};
}

}  // namespace

std::vector<NodeName> result_nodes(const Model& model) {
  std::vector<NodeName> nodes;
  for (const Operation& operation : program_of(model).operations) {
    for (const Slot slot : operation.outputs) {
      if (slot != no_slot) nodes.push_back({operation.name, operation.type});
    }
  }
  return nodes;
}

Model with_results(const Model& model, size_t first, size_t count) {
  Program program = program_to_alter(model);
  program.outputs.clear();
  program.output_slots.clear();
  size_t seen = 0;
  for (const Operation& operation : std::exchange(program.operations, {})) {
    program.operations.push_back(operation);
    for (const Slot slot : operation.outputs) {
      if (slot == no_slot || seen++ < first || program.outputs.size() == count) continue;
      // At once, since a variable's slot may be set again.
      const auto floats = static_cast<Slot>(program.constants.size());
      program.constants.emplace_back();
      program.operations.push_back(operation.part({slot}, {floats}, as_floats));
      program.outputs.push_back({.name = operation.name, .tensor_index = floats});
      program.output_slots.push_back(floats);
    }
  }
  if (program.outputs.size() < count) {
    invalid_argument("there are no ", count, " results from number ", first, " on: the model has ", seen);
  }
  return RuntimeInternals::model_of(std::move(program));
}

}  // namespace tercel

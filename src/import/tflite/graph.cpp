#include "import/tflite/graph.hpp"

#include <algorithm>
#include <utility>

#include "import/custom.hpp"
#include "import/tflite/builtins.hpp"
#include "import/tflite/custom_options.hpp"
#include "import/tflite/quantized.hpp"
#include "import/tflite/slots.hpp"
#include "import/tflite/tensor.hpp"

namespace tercel::tflite {
namespace {

const OperatorTable<Node>& operators() {
  static const OperatorTable<Node> table{each(through_floats, elementwise_operators()),
                                         each(through_floats, reduce_operators()),
                                         each(through_floats, source_operators()),
                                         each(through_floats, window_operators()),
                                         each(on_integers, shape_operators()),
                                         each(on_integers, slice_operators()),
                                         each(through_floats, circle_operators()),
                                         each(through_floats, suppression_operators()),
                                         index_operators(),
                                         patch_operators(),
                                         random_operators(),
                                         product_operators(),
                                         detection_operators(),
                                         mediapipe_operators(),
                                         recurrent_operators(),
                                         signal_operators()};
  return table;
}

Operator<Node> operator_of(std::string_view type) {
  if (operators().has(type)) return operators().at(type);
  constexpr std::string_view prefix = "custom ";
  if (!type.starts_with(prefix)) refuse_operator(type);
  auto custom = custom_operator<Node>(type.substr(prefix.size()),
                                      [](Node& node) { return custom_attributes(node.custom_options()); });
  if (!custom) refuse_operator(type);
  return std::move(*custom);
}

}  // namespace

std::vector<std::string> GraphReader::operator_names() {
  std::vector<std::string> names;
  for (const std::string_view name : operators().names()) names.emplace_back(name);
  for (const auto& entry : control_readers()) names.emplace_back(entry.first);
  return names;
}

GraphReader::GraphReader(Reading& reading, size_t index)
    : reading_(reading),
      index_(index),
      tensors_(reading.file.graph(index).tables(graph_slot::tensors)),
      operators_(reading.file.graph(index).tables(graph_slot::operators)),
      inputs_(tensors_in(reading.file.graph(index), graph_slot::inputs)),
      outputs_(tensors_in(reading.file.graph(index), graph_slot::outputs)),
      is_computed_(tensors_.size()) {
  for (const Table& tensor : tensors_) slots_.push_back(reading.draft.new_slot(tensor_name(tensor)));
  for (const int tensor : inputs_) is_computed_[tensor] = true;
}

void GraphReader::check_tensor(int tensor, int lowest) const {
  if (tensor < lowest || tensor >= std::ssize(tensors_)) {
    invalid_model("tensor ", tensor, " is not among the ", tensors_.size());
  }
}

std::vector<int> GraphReader::tensors_in(const Table& table, int field, int lowest) const {
  std::vector<int> tensors = table.vector<int>(field);
  for (const int tensor : tensors) check_tensor(tensor, lowest);
  return tensors;
}

std::vector<Slot> GraphReader::slots(std::span<const int> tensors) const {
  std::vector<Slot> found(tensors.size());
  std::ranges::transform(tensors, found.begin(), [&](int tensor) { return slot(tensor); });
  return found;
}

// A tensor is read by its first user, so one that nothing uses can be of any kind.
void GraphReader::use(int tensor) {
  if (tensor == no_slot) return;
  const Table& table = tensors_[tensor];
  tensor_type(table);
  if (reading_.draft.constant(slots_[tensor])) return;
  if (is_variable(table) && std::ranges::count(inputs_, tensor) == 0) {
    if (reading_.file.constant(table, tensors_)) unsupported("a variable tensor with data is not supported");
    slots_[tensor] = variable(text(tensor_name(table), '@', index_, '.', tensor), tensor);
  } else if (is_computed_[tensor]) {
    check_computable(table);
  } else {
    reading_.draft.constant(slots_[tensor]) = reading_.file.constant(table, tensors_);
  }
}

// The first tensor that is `like` a variable gives it its type, and its shape until something is assigned.
Slot GraphReader::variable(const std::string& name, int like) {
  const DType type = tensor_type(tensors_[like]);
  if (!reading_.variables.contains(name)) {
    reading_.variables[name] = {reading_.draft.new_variable(name, zeros_like(tensors_[like])), type};
  }
  const auto [slot, first_type] = reading_.variables[name];
  if (type != first_type) invalid_model("variable \"", name, "\" is both ", first_type, " and ", type);
  return slot;
}

Port GraphReader::port(int tensor, bool is_input, std::optional<std::string_view> name) {
  check_tensor(tensor);
  Port port{.name = std::string(name.value_or(tensor_name(tensors_[tensor]))), .tensor_index = tensor};
  reading_.refusals.attempt(is_input ? "input" : "output", port.name, "", [&] {
    read_port(tensors_[tensor], is_input, port);
    use(tensor);
  });
  return port;
}

std::vector<Operation> GraphReader::read_operations() {
  // A graph without operators, or a call's ports, cost something too.
  reading_.draft.count_operators(
      operators_.size() + (reading_.callers.empty() ? 0 : 1 + inputs_.size() + outputs_.size()),
      reading_.callers.size());
  reading_.callers.push_back(index_);
  for (size_t number = 0; number < operators_.size(); ++number) add_operation(operators_[number], number);
  reading_.callers.pop_back();
  return std::move(operations_);
}

void GraphReader::add_operation(const Table& table, size_t number) {
  Operation operation{.type = reading_.file.operator_type(table.scalar<uint32_t>(operator_slot::code_index)),
                      .inputs = tensors_in(table, operator_slot::inputs, no_slot),
                      .outputs = tensors_in(table, operator_slot::outputs)};
  for (const int tensor : operation.outputs) is_computed_[tensor] = true;
  // The format names only tensors.
  if (!operation.outputs.empty()) operation.name = tensor_name(tensors_[operation.outputs[0]]);
  if (operation.name.empty()) operation.name = text('#', number);
  reading_.refusals.attempt("node", operation.name, operation.type, [&] {
    Node node(operation, reading_.file, tensors_, table, tensors_in(table, operator_slot::intermediates));
    if (!add_control(operation, node)) add_computation(operation, node);
  });
}

void GraphReader::add_computation(Operation& operation, Node& node) {
  const Operator<Node> entry = operator_of(operation.type);
  for (const int tensor : operation.inputs) use(tensor);
  for (const int tensor : operation.outputs) use(tensor);
  entry.bind(node, operation);
  std::vector<Slot> inputs = slots(operation.inputs);
  std::vector<Slot> outputs = slots(operation.outputs);
  for (const size_t index : node.updated()) {
    outputs.push_back(index < inputs.size() ? inputs[index] : no_slot);
    if (outputs.back() != no_slot && !reading_.draft.is_variable(outputs.back())) {
      invalid_model("input ", index, " holds state, so it must be a variable tensor and no input of the subgraph");
    }
  }
  if (node.state()) {
    inputs.push_back(
        reading_.draft.new_variable(text(operation.name, '@', reading_.draft.variable_count()), node.state()));
    outputs.push_back(inputs.back());
  }
  operations_.push_back(operation.part(std::move(inputs), std::move(outputs), std::move(operation.lower)));
}

}  // namespace tercel::tflite

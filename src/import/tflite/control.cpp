// The operators that call subgraphs, and those on resource variables.
#include <algorithm>
#include <iterator>
#include <utility>

#include "import/tflite/graph.hpp"
#include "import/tflite/tensor.hpp"

namespace tercel::tflite {
namespace {

void expect_operands(const Operation& operation, size_t inputs, size_t outputs) {
  if (operation.inputs.size() != inputs || operation.outputs.size() != outputs) {
    invalid_model("expected ", inputs, " inputs and ", outputs, " outputs, got ", operation.inputs.size(), " and ",
                  operation.outputs.size());
  }
}

// Appends the operations of `callee` to `operations`, and returns its results.
std::vector<Slot> inline_call(const Operation& caller, Block callee, std::vector<Slot> arguments,
                              std::vector<Operation>& operations) {
  operations.push_back(caller.assignment(std::move(arguments), std::move(callee.parameters)));
  std::ranges::move(callee.operations, std::back_inserter(operations));
  return std::move(callee.results);
}

}  // namespace

const GraphReader::ControlReaders& GraphReader::control_readers() {
  static const ControlReaders readers{{"ASSIGN_VARIABLE", &GraphReader::add_assignment},
                                      {"CALL_ONCE", &GraphReader::add_call_once},
                                      {"IF", &GraphReader::add_if},
                                      {"READ_VARIABLE", &GraphReader::add_read},
                                      {"STABLEHLO_CASE", &GraphReader::add_case},
                                      {"STABLEHLO_COMPOSITE", &GraphReader::add_composite},
                                      {"VAR_HANDLE", &GraphReader::add_handle},
                                      {"WHILE", &GraphReader::add_while}};
  return readers;
}

bool GraphReader::add_control(const Operation& operation, Node& node) {
  const auto found = control_readers().find(operation.type);
  if (found == control_readers().end()) return false;
  for (const int tensor : operation.inputs) check_tensor(tensor);
  node.output_count();
  (this->*found->second)(operation, node);
  node.finish();
  return true;
}

void GraphReader::add_handle(const Operation& operation, Node& node) {
  expect_operands(operation, 0, 1);
  node.options(111, {"container", "shared_name"});
  const std::string_view container = node.string("container");
  receive(operation.outputs, {text(container, container.empty() ? "" : "/", node.string("shared_name"))}, "outputs");
  reading_.draft.constant(slots_[operation.outputs[0]]) = Constant::stored(DType::uint8, {0}, {});
}

void GraphReader::add_read(const Operation& operation, Node& /*node*/) {
  expect_operands(operation, 1, 1);
  const int value = operation.outputs[0];
  use(value);
  operations_.push_back(operation.assignment({variable(handle(operation.inputs[0]), value)}, {slot(value)}));
}

void GraphReader::add_assignment(const Operation& operation, Node& /*node*/) {
  expect_operands(operation, 2, 0);
  const int value = operation.inputs[1];
  use(value);
  operations_.push_back(operation.assignment({slot(value)}, {variable(handle(operation.inputs[0]), value)}));
}

void GraphReader::add_call_once(const Operation& operation, Node& node) {
  expect_operands(operation, 0, 0);
  node.options(103, {"init_subgraph_index"});
  const auto graph = static_cast<uint32_t>(node.integer("init_subgraph_index"));
  if (reading_.setup_graphs.contains(graph)) return;
  inline_call(operation, call(graph, {}).block, {}, reading_.setup.operations);
  reading_.setup_graphs.insert(graph);
}

Block GraphReader::called_block(const Operation& operation, size_t graph, size_t first_argument) {
  const auto arguments = std::span(operation.inputs).subspan(first_argument);
  Call called = call(graph, kinds(arguments));
  receive(operation.outputs, called.results, "outputs");
  Block result;
  result.results = inline_call(operation, std::move(called.block), slots(arguments), result.operations);
  return result;
}

void GraphReader::add_block(const Operation& operation, Block block) {
  std::ranges::move(block.operations, std::back_inserter(operations_));
  operations_.push_back(operation.assignment(std::move(block.results), slots(operation.outputs)));
}

void GraphReader::add_composite(const Operation& operation, Node& node) {
  // The decomposition has the attributes built in.
  node.options(second_options + 21, {"name", "decomposition", "attributes", "attributes_format", "version"});
  add_block(operation, called_block(operation, node.scalar<uint32_t>("decomposition"), 0));
}

Block GraphReader::chosen_block(const Operation& operation, std::span<const uint32_t> graphs, size_t first) {
  if (graphs.size() == 1) return called_block(operation, graphs[0], 1);
  const size_t half = graphs.size() / 2;
  // An index out of range chooses the last.
  const Lowering is_low = [middle = static_cast<double>(first + half)](const Inputs& in) {
    return min(less_equal(0.0, in[0]), less(in[0], middle));
  };
  const Slot condition = reading_.draft.new_slot();
  Block result{.operations = {operation.part({slot(operation.inputs[0])}, {condition}, is_low.lower)}};
  for (size_t i = 0; i < operation.outputs.size(); ++i) result.results.push_back(reading_.draft.new_slot());
  result.operations.push_back(operation.part({condition}, result.results));
  reading_.draft.set_branch(result.operations.back(), {chosen_block(operation, graphs.first(half), first),
                                                       chosen_block(operation, graphs.subspan(half), first + half)});
  return result;
}

void GraphReader::add_case(const Operation& operation, Node& node) {
  node.options(second_options + 23, {"branches"});
  const auto graphs = node.vector<uint32_t>("branches");
  if (operation.inputs.empty() || graphs.empty()) invalid_model("the index or the branches are missing");
  use(operation.inputs[0]);
  add_block(operation, chosen_block(operation, graphs, 0));
}

void GraphReader::add_if(const Operation& operation, Node& node) {
  node.options(92, {"then_subgraph_index", "else_subgraph_index"});
  if (operation.inputs.empty()) invalid_model("the condition is missing");
  use(operation.inputs[0]);
  const auto block = [&](std::string_view option) { return called_block(operation, node.scalar<uint32_t>(option), 1); };
  Branch branch{block("then_subgraph_index"), block("else_subgraph_index")};
  operations_.push_back(operation.part({slot(operation.inputs[0])}, slots(operation.outputs)));
  reading_.draft.set_branch(operations_.back(), std::move(branch));
}

void GraphReader::add_while(const Operation& operation, Node& node) {
  node.options(93, {"cond_subgraph_index", "body_subgraph_index"});
  const std::vector<Kind> carried = kinds(operation.inputs);
  const auto test = [&](std::vector<Slot> arguments, std::vector<Operation>& operations) {
    Call called = call(static_cast<uint32_t>(node.integer("cond_subgraph_index")), carried);
    if (called.results != std::vector<Kind>{DType::boolean}) invalid_model("the condition must give one boolean");
    return inline_call(operation, std::move(called.block), std::move(arguments), operations)[0];
  };
  auto [body, results] = call(static_cast<uint32_t>(node.integer("body_subgraph_index")), carried);
  receive(operation.outputs, carried, "outputs");
  receive(operation.outputs, results, "outputs");
  const Slot goes_on = test(body.results, body.operations);
  body.parameters.insert(body.parameters.begin(), reading_.draft.new_slot());
  body.results.insert(body.results.begin(), goes_on);

  std::vector<Slot> inputs = slots(operation.inputs);
  inputs.insert(inputs.begin(), {no_slot, test(inputs, operations_)});
  operations_.push_back(operation.part(std::move(inputs), slots(operation.outputs)));
  reading_.draft.set_loop(operations_.back(), {std::move(body)});
}

const std::string& GraphReader::handle(int tensor) const {
  const auto found = handles_.find(tensor);
  if (found == handles_.end()) unsupported("\"", tensor_name(tensors_[tensor]), "\" does not come from a VAR_HANDLE");
  return found->second;
}

std::vector<GraphReader::Kind> GraphReader::kinds(std::span<const int> tensors) {
  std::vector<Kind> found;
  for (const int tensor : tensors) {
    if (is_resource(tensors_[tensor])) {
      found.emplace_back(handle(tensor));
    } else {
      use(tensor);
      found.emplace_back(tensor_type(tensors_[tensor]));
    }
  }
  return found;
}

// Throws unless `tensors`, which are the `noun`, can hold what they are given.
void GraphReader::receive(std::span<const int> tensors, const std::vector<Kind>& given, std::string_view noun) {
  if (tensors.size() != given.size()) invalid_model(given.size(), " values do not fit ", tensors.size(), ' ', noun);
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Table& tensor = tensors_[tensors[i]];
    const std::string* name = std::get_if<std::string>(&given[i]);
    if (name && is_resource(tensor)) {
      if (handles_.try_emplace(tensors[i], *name).first->second == *name) continue;
      unsupported("\"", tensor_name(tensor), "\" is a handle to more than one variable");
    }
    if (name || is_resource(tensor) || kinds(tensors.subspan(i, 1))[0] != given[i]) {
      invalid_model("\"", tensor_name(tensor), "\", among the ", noun, ", is given a value of another type");
    }
  }
}

GraphReader::Call GraphReader::call(size_t graph, const std::vector<Kind>& arguments) {
  if (std::ranges::count(reading_.callers, graph) > 0) invalid_model("subgraph ", graph, " calls itself");
  GraphReader callee(reading_, graph);
  callee.receive(callee.inputs_, arguments, "inputs of a subgraph");
  std::vector<Operation> operations = callee.read_operations();
  std::vector<Kind> results = callee.kinds(callee.outputs_);
  return {{callee.slots(callee.inputs_), std::move(operations), callee.slots(callee.outputs_)}, std::move(results)};
}

}  // namespace tercel::tflite

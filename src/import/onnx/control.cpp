#include "import/onnx/control.hpp"

#include <algorithm>
#include <utility>

#include "import/numbers.hpp"
#include "import/onnx/sequence.hpp"

namespace tercel::onnx {
namespace {

using Operations = std::vector<Operation>;
using Slots = std::vector<Slot>;

// Those that are left out at the end too.
Slots outputs_of(const Control& control, size_t count) {
  Slots outputs = control.operation.outputs;
  outputs.resize(count, no_slot);
  return outputs;
}

// As ONNX Runtime has them: no pieces, each of the declared shape with 0 for the sizes that vary.
std::vector<ConstantPtr> empty_stacks(std::span<const Port> pieces) {
  std::vector<ConstantPtr> stacks;
  for (const Port& piece : pieces) {
    Dims shape{0};
    for (const int64_t size : piece.shape.value_or(Dims())) shape.push_back(std::max<int64_t>(size, 0));
    stacks.push_back(Constant::stored(piece.type, shape, {}));
  }
  return stacks;
}

Operations read_if(const Control& control) {
  const Slots condition = control.inputs_from(0);
  if (condition.size() != 1) invalid_model("expected 1 input, got ", condition.size());
  const size_t count = control.node.output_count();
  Branch branch{control.subgraph("then_branch", 0, count).block, control.subgraph("else_branch", 0, count).block};
  const size_t results = branch.if_true.results.size();
  if (branch.if_false.results.size() != results) invalid_model("the branches differ in their number of outputs");
  Operation operation = control.operation.part(condition, outputs_of(control, results));
  for (size_t i = 0; i < results; ++i) {
    if (std::max(control.context.outline_of(branch.if_true.results[i]),
                 control.context.outline_of(branch.if_false.results[i])) == no_slot)
      continue;
    for (Block* block : {&branch.if_true, &branch.if_false}) {
      block->results.push_back(any_outline(control, block->results[i], block->operations));
    }
    operation.outputs.push_back(control.context.add_outline(operation.outputs[i]));
  }
  control.draft.set_branch(operation, std::move(branch));
  return {std::move(operation)};
}

Operations read_loop(const Control& control) {
  const size_t carried = control.inputs_from(2).size();
  Subgraph graph = control.subgraph("body", 2 + carried, 1 + std::max(carried, control.node.output_count()),
                                    control.operation.inputs);
  Block& body = graph.block;
  // The round's number and the condition, which holds in every round, are lists of one where the body says so.
  const auto shape = [&](size_t index) { return graph.inputs[index].default_shape.rank() == 1 ? Dims{1} : Dims(); };
  const Slot round = control.draft.new_slot();
  body.operations.insert(
      body.operations.begin(),
      control.operation.part({round}, {body.parameters[0], body.parameters[1]},
                             [first = shape(0), second = shape(1)](Builder& builder, std::span<const Value> in) {
                               return std::vector{reshape(in[0], first),
                                                  reshape(builder.scalar(1, DType::boolean), second)};
                             }));
  body.parameters.erase(body.parameters.begin());
  body.parameters[0] = round;

  Operation operation = control.operation.part(control.operation.inputs, outputs_of(control, body.results.size() - 1));
  operation.inputs.resize(2 + carried, no_slot);
  Operations operations;
  // The outlines are carried after the values.
  for (size_t i = 0; i < carried; ++i) {
    const Slot parameter = control.context.outline_of(body.parameters[1 + i]);
    if (parameter == no_slot) continue;
    const auto place = std::ssize(body.parameters);
    body.parameters.push_back(parameter);
    body.results.insert(body.results.begin() + place, any_outline(control, body.results[1 + i], body.operations));
    operation.inputs.push_back(any_outline(control, operation.inputs[2 + i], operations));
    operation.outputs.insert(operation.outputs.begin() + place - 1, control.context.add_outline(operation.outputs[i]));
  }
  control.draft.set_loop(operation, {std::move(body), empty_stacks(std::span(graph.outputs).subspan(1 + carried))});
  operations.push_back(std::move(operation));
  return operations;
}

// How a Scan walks one of its inputs, or builds one of its outputs.
struct Walk {
  int64_t axis = 0;
  bool is_reversed = false;
};

std::vector<Walk> read_walks(Node& node, std::string_view axes_name, std::string_view directions_name, size_t count) {
  const auto read = [&](std::string_view name) {
    if (!node.has(name)) return std::vector<int64_t>(count);
    std::vector<int64_t> numbers = node.integers(name);
    if (numbers.size() != count) invalid_model(name, ": expected ", count, " numbers, got ", numbers.size());
    return numbers;
  };
  std::vector<Walk> walks;
  const std::vector<int64_t> axes = read(axes_name);
  for (const int64_t direction : read(directions_name)) {
    if (direction != 0 && direction != 1) invalid_model(directions_name, ": ", direction, " is not one of 0, 1");
    walks.push_back({axes[walks.size()], direction == 1});
  }
  return walks;
}

Value in_direction(Value x, const Walk& walk) {
  return walk.is_reversed && x.size(0) > 1 ? slice(x, 0, x.size(0) - 1, x.size(0), -1) : x;
}

// The last of `inputs` and of `outputs` are the sequences, with one walk each. The others are the state.
Operations scan(const Control& control, Subgraph graph, Slots inputs, const std::vector<Walk>& input_walks,
                Slots outputs, const std::vector<Walk>& output_walks) {
  const size_t states = inputs.size() - input_walks.size();
  Block& body = graph.block;
  const Slot length = control.draft.new_slot();
  const Slot round = control.draft.new_slot();
  Operations operations;
  const Slots sequences(inputs.end() - std::ssize(input_walks), inputs.end());
  operations.push_back(control.part(sequences, {length}, [input_walks](const Inputs& in) {
    const int64_t first = in[0].size(input_walks[0].axis);
    for (size_t i = 1; i < input_walks.size(); ++i) {
      const int64_t other = in[i].size(input_walks[i].axis);
      if (other != first) invalid_model("the sequences differ in length: ", first, " and ", other);
    }
    return list_of(in.builder, {first}, DType::int64);
  }));
  for (size_t i = 0; i < input_walks.size(); ++i) {
    body.operations.push_back(
        control.part({sequences[i], round}, {body.parameters[states + i]}, [walk = input_walks[i]](const Inputs& in) {
          const auto last = static_cast<double>(in[0].size(walk.axis) - 1);
          return gather(in[0], walk.is_reversed ? last - in[1] : in[1], walk.axis);
        }));
  }
  body.parameters.resize(states);
  body.parameters.insert(body.parameters.begin(), round);
  body.results.insert(body.results.begin(), no_slot);
  inputs.resize(states);
  inputs.insert(inputs.begin(), {length, no_slot});
  for (size_t i = 0; i < output_walks.size(); ++i) {
    const Slot output = std::exchange(outputs[states + i], control.draft.new_slot());
    operations.push_back(control.part({outputs[states + i]}, {output}, [walk = output_walks[i]](const Inputs& in) {
      return move_axis(in_direction(in[0], walk), 0, walk.axis);
    }));
  }
  operations.push_back(control.operation.part(std::move(inputs), std::move(outputs)));
  control.draft.set_loop(operations.back(), {std::move(body), empty_stacks(std::span(graph.outputs).subspan(states))});
  return operations;
}

Operations read_scan(const Control& control) {
  Node& node = control.node;
  const bool has_batch = node.opset() < 9;
  const Slots inputs = control.inputs_from(has_batch ? 1 : 0);
  const auto sequences = static_cast<size_t>(node.integer("num_scan_inputs"));
  if (sequences < 1 || sequences > inputs.size()) invalid_model("num_scan_inputs is not in 1..", inputs.size());
  const size_t states = inputs.size() - sequences;
  Subgraph graph = control.subgraph("body", inputs.size(), std::max(states, node.output_count()));
  const Slots outputs = outputs_of(control, graph.outputs.size());
  const auto input_walks =
      read_walks(node, "scan_input_axes", has_batch ? "directions" : "scan_input_directions", sequences);
  const auto output_walks = read_walks(node, "scan_output_axes", "scan_output_directions", outputs.size() - states);
  if (!has_batch) return scan(control, std::move(graph), inputs, input_walks, outputs, output_walks);

  // In opset 8, a scan without state over the batch holds that of each item.
  if (control.operation.inputs[0] != no_slot) unsupported("sequence_lens is not supported");
  Subgraph item{{Slots(inputs.size()), {}, Slots(outputs.size())}, {}, graph.outputs};
  for (Slots* slots : {&item.block.parameters, &item.block.results}) {
    std::ranges::generate(*slots, [&] { return control.draft.new_slot(); });
  }
  item.block.operations =
      scan(control, std::move(graph), item.block.parameters, input_walks, item.block.results, output_walks);
  return scan(control, std::move(item), inputs, std::vector<Walk>(inputs.size()), outputs,
              std::vector<Walk>(outputs.size()));
}

}  // namespace

Subgraph Control::subgraph(std::string_view name, size_t inputs, size_t outputs,
                           std::span<const Slot> arguments) const {
  Subgraph graph = read_subgraph(node.graph(name), arguments);
  if (graph.inputs.size() != inputs || graph.outputs.size() < outputs) {
    invalid_model(name, ": expected ", inputs, " inputs and ", outputs, " outputs, got ", graph.inputs.size(), " and ",
                  graph.outputs.size());
  }
  return graph;
}

Slots Control::inputs_from(size_t first) const {
  const Slots& inputs = operation.inputs;
  for (size_t i = first; i < inputs.size(); ++i) {
    if (inputs[i] == no_slot) invalid_model("the required input ", i, " is missing");
  }
  return {inputs.begin() + std::min<ptrdiff_t>(static_cast<ptrdiff_t>(first), std::ssize(inputs)), inputs.end()};
}

ControlTable control_operators() { return {{"If", read_if}, {"Loop", read_loop}, {"Scan", read_scan}}; }

}  // namespace tercel::onnx

#include "import/onnx/model.hpp"

#include <algorithm>
#include <deque>
#include <iterator>
#include <unordered_map>
#include <utility>

#include "import/onnx/control.hpp"
#include "import/onnx/node.hpp"
#include "import/onnx/qdq.hpp"
#include "import/onnx/tensor.hpp"
#include "import/refusals.hpp"

namespace tercel::onnx {
namespace {

constexpr int64_t oldest_opset = 7;
constexpr int64_t newest_opset = 29;

namespace model_field {
constexpr uint32_t graph = 7, opset_import = 8;
}
namespace opset_field {
constexpr uint32_t domain = 1, version = 2;
}
namespace graph_field {
constexpr uint32_t node = 1, initializer = 5, input = 11, output = 12, sparse_initializer = 15;
}
namespace node_field {
constexpr uint32_t input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7;
}
// Of a ValueInfoProto, and of the messages nested in it.
namespace port_field {
constexpr uint32_t name = 1, type = 2, tensor_type = 1, element_type = 1, shape = 2, dim = 1, dim_value = 1,
                   dim_param = 2;
}

const OperatorTable<Node>& operators() {
  static const OperatorTable<Node> table{elementwise_operators(),   linear_operators(),    qlinear_operators(),
                                         normalization_operators(), product_operators(),   reduce_operators(),
                                         resize_operators(),        shape_operators(),     source_operators(),
                                         window_operators(),        attention_operators(), index_operators(),
                                         recurrent_operators(),     signal_operators(),    random_operators()};
  return table;
}

bool is_standard(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

// Of the standard operators; 0 if the model names only others.
int64_t read_opset(const Message& model) {
  int64_t opset = 0;
  for (const Message& entry : model.messages(model_field::opset_import)) {
    if (is_standard(entry.string(opset_field::domain))) opset = entry.integer(opset_field::version);
  }
  return opset;
}

void read_port_type(const Message& type, Port& port) {
  if (!type.has(port_field::tensor_type)) unsupported("only what is declared as a tensor is supported");
  const Message tensor = type.message(port_field::tensor_type);
  port.type = element_type(tensor.integer(port_field::element_type));
  if (!tensor.has(port_field::shape)) return;
  Dims& shape = port.shape.emplace();
  for (const Message& dim : tensor.message(port_field::shape).messages(port_field::dim)) {
    // Exporters write a size that varies as a name, as nothing, as -1 or as 0.
    const int64_t size = dim.integer(port_field::dim_value);
    shape.push_back(size > 0 ? size : -1);
    port.default_shape.push_back(size > 0 ? size : 1);
    port.size_names.emplace_back(dim.string(port_field::dim_param));
  }
  if (shape.rank() == 4) port.layout = Layout::channels_first;
}

// Exporters copy a value that a loop leaves as it is. Seen through that, it stays a constant.
void skip_identities(Block& block) {
  std::unordered_map<Slot, Slot> sources;
  const auto source_of = [&](Slot slot) { return sources.contains(slot) ? sources[slot] : slot; };
  for (const Operation& operation : block.operations) {
    if (operation.type == "Identity") sources[operation.outputs[0]] = source_of(operation.inputs[0]);
  }
  std::ranges::transform(block.results, block.results.begin(), source_of);
}

class GraphReader {
 public:
  GraphReader(int64_t opset, std::shared_ptr<const void> owner) : opset_(opset), owner_(std::move(owner)) {}

  Program read(const Message& graph) {
    Subgraph main = read_graph(graph);
    refusals_.throw_if_any();
    Program program = draft_.finish(std::move(main.block));
    program.inputs = std::move(main.inputs);
    program.outputs = std::move(main.outputs);
    return program;
  }

 private:
  Subgraph read_graph(const Message& graph) {
    if (scopes_.size() > deepest_nesting) unsupported("subgraphs nest more than ", deepest_nesting, " deep");
    if (graph.has(graph_field::sparse_initializer)) unsupported("sparse initializers are not supported");
    scopes_.emplace_front();
    Subgraph result;
    Block& block = result.block;
    for (const Message& tensor : graph.messages(graph_field::initializer)) {
      initializers_.insert_or_assign(declare(tensor_name(tensor)), tensor);
    }
    for (const Message& input : graph.messages(graph_field::input)) {
      const bool is_weight = initializers_.contains(declare(input.string(port_field::name)));
      if (!is_weight) add_port("input", input, result.inputs, block.parameters);
    }
    const std::vector<Message> nodes = graph.messages(graph_field::node);
    for (const Message& node : nodes) {
      for (const std::string_view name : node.strings(node_field::output)) declare(name);
    }
    std::vector<Message> sources;  // of each operation
    for (const Message& node : nodes) {
      add_operations(node, block.operations);
      sources.resize(block.operations.size(), node);
    }
    for (const Message& output : graph.messages(graph_field::output)) {
      add_port("output", output, result.outputs, block.results);
    }
    scopes_.pop_front();
    fold_qdq_groups(block, [&](size_t index) { return node_of(block.operations[index], sources[index]); });
    if (!scopes_.empty()) skip_identities(block);
    return result;
  }

  // In the innermost graph, where it hides any other of that name.
  Slot declare(std::string_view name) {
    const auto [entry, is_new] = scopes_.front().try_emplace(name);
    if (is_new) entry->second = draft_.new_slot(name);
    return entry->second;
  }

  Slot slot_of(std::string_view name) {
    for (const auto& scope : scopes_) {
      if (const auto found = scope.find(name); found != scope.end()) return found->second;
    }
    return declare(name);
  }

  // An empty name leaves an input or an output out.
  std::vector<Slot> slots_of(std::vector<std::string_view> names) {
    while (!names.empty() && names.back().empty()) names.pop_back();
    std::vector<Slot> slots;
    slots.reserve(names.size());
    for (const std::string_view name : names) slots.push_back(name.empty() ? no_slot : slot_of(name));
    return slots;
  }

  // An initializer is read by its first user, so one that nothing uses can be of any kind.
  void use(Slot slot, bool is_dequantized = false) {
    const auto found = initializers_.find(slot);
    if (found == initializers_.end()) return;
    // They are held as 8-bit integers, which any other operator would wrap or saturate wrongly.
    const bool is_narrow = has_four_bits(found->second);
    if (is_narrow && !is_dequantized) unsupported("only DequantizeLinear takes int4 and uint4");
    if (draft_.constant(slot)) return;
    known_[slot] = draft_.constant(slot) = (is_narrow ? read_four_bit_tensor : read_tensor)(found->second, owner_);
  }

  Node node_of(const Operation& operation, const Message& node) const {
    return {operation, node.messages(node_field::attribute), opset_, known_, owner_};
  }

  void add_port(std::string_view noun, const Message& info, std::vector<Port>& ports, std::vector<Slot>& slots) {
    const std::string_view name = info.string(port_field::name);
    Port& port = ports.emplace_back(Port{.name = std::string(name), .tensor_index = slot_of(name)});
    slots.push_back(port.tensor_index);
    refusals_.attempt(noun, name, "", [&] {
      const Message type = info.message(port_field::type);
      // A subgraph need not declare its ports.
      const bool is_declared = type.message(port_field::tensor_type).integer(port_field::element_type) != 0;
      if (is_declared || scopes_.size() == 1) read_port_type(type, port);
      use(port.tensor_index);
    });
  }

  void add_operations(const Message& message, std::vector<Operation>& operations) {
    const std::vector<std::string_view> outputs = message.strings(node_field::output);
    const std::string_view domain = message.string(node_field::domain);
    Operation operation{std::string(message.string(node_field::name)), std::string(message.string(node_field::op_type)),
                        slots_of(message.strings(node_field::input)), slots_of(outputs)};
    if (operation.name.empty() && !outputs.empty()) operation.name = outputs[0];
    if (!is_standard(domain)) operation.type = text(domain, '.', operation.type);
    refusals_.attempt("node", operation.name, operation.type, [&] {
      const ControlReader read_control = control_reader(operation.type);
      const Operator<Node>* entry = read_control ? nullptr : &operators().at(operation.type);
      if (opset_ < oldest_opset || opset_ > newest_opset) {
        unsupported("opset ", opset_, " is not in ", oldest_opset, "..", newest_opset);
      }
      for (const Slot slot : operation.inputs) use(slot, operation.type.ends_with("DequantizeLinear"));
      for (const Slot slot : operation.outputs) use(slot);  // so that writing to an initializer counts as twice
      Node node = node_of(operation, message);
      if (read_control) {
        const Control control{operation, node, draft_, [&](const Message& graph) { return read_graph(graph); }};
        std::ranges::move(read_control(control), std::back_inserter(operations));
        return node.finish();
      }
      entry->bind(node, operation);
      if (operation.type == "Constant") known_[operation.outputs[0]] = node_of(operation, message).constant("value");
      if (node.state()) {
        const Slot state = draft_.new_variable(text(operation.name, '@', draft_.variable_count()), node.state());
        operation.inputs.push_back(state);
        operation.outputs.push_back(state);
      }
      operations.push_back(std::move(operation));
    });
  }

  int64_t opset_;
  std::shared_ptr<const void> owner_;
  Draft draft_{"onnx"};
  Refusals refusals_;
  // The names of each graph that is being read, from the innermost on.
  std::deque<std::unordered_map<std::string_view, Slot>> scopes_;
  std::unordered_map<Slot, Message> initializers_;
  std::unordered_map<Slot, ConstantPtr> known_;
};

}  // namespace

Program read_model(const SharedBytes& file) {
  const Message model({reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()});
  if (!model.has(model_field::graph) || !model.has(model_field::opset_import)) {
    invalid_model("the ONNX file is truncated or corrupt: it lacks a graph or an opset");
  }
  return GraphReader(read_opset(model), file.owner).read(model.message(model_field::graph));
}

}  // namespace tercel::onnx

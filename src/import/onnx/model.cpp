#include "import/onnx/model.hpp"

#include <optional>
#include <unordered_map>
#include <utility>

#include "import/onnx/node.hpp"
#include "import/onnx/qdq.hpp"
#include "import/onnx/tensor.hpp"
#include "import/order.hpp"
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
                                         recurrent_operators(),     signal_operators()};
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

class GraphReader {
 public:
  GraphReader(int64_t opset, std::shared_ptr<const void> owner) : opset_(opset), owner_(std::move(owner)) {}

  Program read(const Message& graph) {
    program_.format = "onnx";
    if (graph.has(graph_field::sparse_initializer)) unsupported("sparse initializers are not supported");
    for (const Message& tensor : graph.messages(graph_field::initializer)) {
      initializers_.insert_or_assign(slot_of(tensor_name(tensor)), tensor);
    }
    for (const Message& input : graph.messages(graph_field::input)) {
      const bool is_weight = initializers_.contains(slot_of(input.string(port_field::name)));
      if (!is_weight) add_port("input", input, program_.inputs, program_.input_slots);
    }
    const std::vector<Message> nodes = graph.messages(graph_field::node);
    for (const Message& node : nodes) add_operation(node);
    for (const Message& output : graph.messages(graph_field::output)) {
      add_port("output", output, program_.outputs, program_.output_slots);
    }
    refusals_.throw_if_any();
    fold_qdq_groups(program_, [&](size_t index) { return node_of(program_.operations[index], nodes[index]); });
    order_operations(program_, names_);
    return std::move(program_);
  }

 private:
  Slot slot_of(std::string_view name) {
    const auto [entry, is_new] = slots_.try_emplace(name, static_cast<Slot>(names_.size()));
    if (is_new) {
      names_.push_back(name);
      program_.constants.emplace_back();
    }
    return entry->second;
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
    if (program_.constants[slot]) return;
    known_[slot] = program_.constants[slot] = (is_narrow ? read_four_bit_tensor : read_tensor)(found->second, owner_);
  }

  Node node_of(const Operation& operation, const Message& node) const {
    return {operation, node.messages(node_field::attribute), opset_, known_, owner_};
  }

  void add_port(std::string_view noun, const Message& info, std::vector<Port>& ports, std::vector<Slot>& slots) {
    const std::string_view name = info.string(port_field::name);
    Port& port = ports.emplace_back(Port{.name = std::string(name), .tensor_index = slot_of(name)});
    slots.push_back(port.tensor_index);
    refusals_.attempt(noun, name, "", [&] {
      read_port_type(info.message(port_field::type), port);
      use(port.tensor_index);
    });
  }

  void add_operation(const Message& node) {
    const std::vector<std::string_view> outputs = node.strings(node_field::output);
    const std::string_view domain = node.string(node_field::domain);
    Operation& operation = program_.operations.emplace_back();
    operation.name = node.string(node_field::name);
    if (operation.name.empty() && !outputs.empty()) operation.name = outputs[0];
    operation.type = node.string(node_field::op_type);
    if (!is_standard(domain)) operation.type = text(domain, '.', operation.type);
    operation.inputs = slots_of(node.strings(node_field::input));
    operation.outputs = slots_of(outputs);
    refusals_.attempt("node", operation.name, operation.type, [&] {
      const Operator<Node>& entry = operators().at(operation.type);
      if (opset_ < oldest_opset || opset_ > newest_opset) {
        unsupported("opset ", opset_, " is not in ", oldest_opset, "..", newest_opset);
      }
      for (const Slot slot : operation.inputs) use(slot, operation.type.ends_with("DequantizeLinear"));
      entry.bind(node_of(operation, node), operation);
      if (operation.type == "Constant") known_[operation.outputs[0]] = node_of(operation, node).constant("value");
      for (const Slot slot : operation.outputs) use(slot);  // so that writing to an initializer counts as twice
    });
  }

  int64_t opset_;
  std::shared_ptr<const void> owner_;
  Program program_;
  Refusals refusals_;
  std::vector<std::string_view> names_;
  std::unordered_map<std::string_view, Slot> slots_;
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

#include "import/onnx/model.hpp"

#include <algorithm>
#include <deque>
#include <iterator>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "import/custom.hpp"
#include "import/onnx/operators.hpp"
#include "import/onnx/ports.hpp"
#include "import/onnx/qdq.hpp"
#include "import/refusals.hpp"

namespace tercel::onnx {
namespace {

constexpr int64_t oldest_opset = 7;
constexpr int64_t newest_opset = 29;

namespace model_field {
constexpr uint32_t producer = 2, domain = 4, version = 5, description = 6, graph = 7, opset_import = 8, entries = 14,
                   functions = 25;
}
namespace entry_field {
constexpr uint32_t key = 1, value = 2;
}
namespace function_field {
constexpr uint32_t name = 1, input = 4, output = 5, node = 7, opset_import = 9, domain = 10, defaults = 11,
                   overload = 13;
}
namespace opset_field {
constexpr uint32_t domain = 1, version = 2;
}
namespace graph_field {
constexpr uint32_t node = 1, name = 2, initializer = 5, description = 10, input = 11, output = 12,
                   sparse_initializer = 15;
}
namespace node_field {
constexpr uint32_t input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7, overload = 8;
}
namespace port_field {
constexpr uint32_t name = 1, type = 2;
}

Operator<Node> operator_of(std::string_view type) {
  const auto custom = plain_operators().has(type)
                          ? std::nullopt
                          : custom_operator<Node>(type, [](Node& node) { return node.plain_attributes(); });
  return custom ? *custom : plain_operators().at(type);
}

bool is_standard(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

// Of the standard operators; `otherwise` if only others are named.
int64_t read_opset(const std::vector<Message>& imports, int64_t otherwise) {
  for (const Message& entry : imports) {
    if (is_standard(entry.string(opset_field::domain))) otherwise = entry.integer(opset_field::version);
  }
  return otherwise;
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

// How to read a node's attributes, or those of all the nodes of a function's call.
struct Setting {
  StoredAttributes attributes;
  int64_t opset = 0;
};

// The operations of a graph, each with the setting of the node that it came from.
struct Body {
  Block& block;
  std::vector<Setting> settings;
};

class GraphReader {
 public:
  GraphReader(const Message& model, TensorReader tensors)
      : context_{.tensors = std::move(tensors)}, call_{{}, read_opset(model.messages(model_field::opset_import), 0)} {
    for (const Message& function : model.messages(model_field::functions)) {
      functions_.emplace(std::tuple(function.string(function_field::domain), function.string(function_field::name),
                                    function.string(function_field::overload)),
                         function);
    }
  }

  Program read(const Message& graph) {
    Subgraph main = read_graph(graph, {});
    refusals_.throw_if_any("onnx", main.inputs, main.outputs);
    add_outline_ports(graph.messages(graph_field::input), main.inputs, main.block.parameters);
    add_outline_ports(graph.messages(graph_field::output), main.outputs, main.block.results);
    Program program = context_.draft.finish(std::move(main.block));
    program.inputs = std::move(main.inputs);
    program.outputs = std::move(main.outputs);
    return program;
  }

  bool has_read_other_files() const { return context_.tensors.has_read_other_files(); }

 private:
  Subgraph read_graph(const Message& graph, std::span<const Slot> arguments) {
    scopes_.emplace_front();
    Subgraph result;
    Body body{result.block};
    for (const bool is_sparse : {false, true}) {
      for (const Message& message :
           graph.messages(is_sparse ? graph_field::sparse_initializer : graph_field::initializer)) {
        const StoredTensor tensor{message, is_sparse};
        initializers_.insert_or_assign(declare(tensor.name()), tensor);
      }
    }
    for (const Message& input : graph.messages(graph_field::input)) {
      const Slot slot = declare(input.string(port_field::name));
      if (initializers_.contains(slot)) continue;
      const size_t index = result.inputs.size();
      const bool is_tensor = add_port("input", input, result.inputs, body.block.parameters).is_tensor();
      if (!is_tensor || (index < arguments.size() && context_.outlines.contains(arguments[index])))
        context_.add_outline(slot);
    }
    add_nodes(graph.messages(graph_field::node), body);
    for (const Message& output : graph.messages(graph_field::output)) {
      add_port("output", output, result.outputs, body.block.results);
    }
    scopes_.pop_front();
    fold_qdq_groups(body.block,
                    [&](size_t index) { return node_of(body.block.operations[index], body.settings[index]); });
    if (!scopes_.empty()) skip_identities(body.block);
    return result;
  }

  void add_nodes(const std::vector<Message>& nodes, Body& body) {
    context_.draft.count_operators(nodes.size(), scopes_.size() - 1);
    for (const Message& node : nodes) {
      for (const std::string_view name : node.strings(node_field::output)) declare(name);
    }
    for (const Message& node : nodes) add_node(node, body);
  }

  // In the innermost graph, where it hides any other of that name.
  Slot declare(std::string_view name) {
    const auto [entry, is_new] = scopes_.front().try_emplace(name);
    if (is_new) entry->second = context_.draft.new_slot(name);
    return entry->second;
  }

  Slot slot_of(std::string_view name) {
    for (const auto& scope : scopes_) {
      if (const auto found = scope.find(name); found != scope.end()) return found->second;
    }
    return declare(name);
  }

  // An empty name leaves an input or an output out.
  std::vector<Slot> slots_of(const std::vector<std::string_view>& names) {
    std::vector<Slot> slots;
    slots.reserve(names.size());
    for (const std::string_view name : names) slots.push_back(name.empty() ? no_slot : slot_of(name));
    while (!slots.empty() && slots.back() == no_slot) slots.pop_back();
    return slots;
  }

  // An initializer is read by its first user, so one that nothing uses can be of any kind.
  void use(Slot slot) {
    const auto found = initializers_.find(slot);
    if (found == initializers_.end() || context_.draft.constant(slot)) return;
    context_.known[slot] = context_.draft.constant(slot) = context_.tensors.read(found->second);
  }

  Node node_of(const Operation& operation, const Setting& setting) {
    return {operation, setting.attributes, setting.opset, context_};
  }

  DeclaredType add_port(std::string_view noun, const Message& info, std::vector<Port>& ports,
                        std::vector<Slot>& slots) {
    const std::string_view name = info.string(port_field::name);
    Port& port = ports.emplace_back(Port{.name = std::string(name), .tensor_index = slot_of(name)});
    slots.push_back(port.tensor_index);
    const DeclaredType type(info.message(port_field::type));
    refusals_.attempt(noun, name, "", [&] {
      if (type.has_elements() || scopes_.size() == 1) type.describe(port);
      use(port.tensor_index);
    });
    return type;
  }

  // They follow all the ports that the file names.
  void add_outline_ports(const std::vector<Message>& infos, std::vector<Port>& ports, std::vector<Slot>& slots) const {
    for (const Message& info : infos) {
      const DeclaredType type(info.message(port_field::type));
      const auto port =
          type.is_tensor() ? ports.end() : std::ranges::find(ports, info.string(port_field::name), &Port::name);
      if (port == ports.end()) continue;
      slots.push_back(context_.outline_of(port->tensor_index));
      if (slots.back() == no_slot) invalid_model("output \"", port->name, "\" is a tensor, but is not declared as one");
      ports.push_back(type.outline_of(*port));
      ports.back().tensor_index = slots.back();
    }
  }

  void add_node(const Message& message, Body& body) {
    const std::vector<std::string_view> outputs = message.strings(node_field::output);
    const std::string_view domain = message.string(node_field::domain);
    const std::string_view type = message.string(node_field::op_type);
    Operation operation{std::string(message.string(node_field::name)), std::string(type),
                        slots_of(message.strings(node_field::input)), slots_of(outputs)};
    if (operation.name.empty() && !outputs.empty()) operation.name = outputs[0];
    if (!is_standard(domain)) operation.type = text(domain, '.', type);
    refusals_.attempt("node", operation.name, operation.type, [&] {
      const Setting setting{resolved_attributes(message.messages(node_field::attribute), call_.attributes),
                            call_.opset};
      const auto function = functions_.find({domain, type, message.string(node_field::overload)});
      if (function != functions_.end() && !plain_operators().has(operation.type))
        return add_call(operation, setting, function->second, body);
      add_operations(operation, setting, body.block.operations);
      body.settings.resize(body.block.operations.size(), setting);
    });
  }

  // The function's nodes join those of the caller's graph.
  void add_call(const Operation& operation, Setting setting, const Message& function, Body& body) {
    const std::vector<std::string_view> inputs = function.strings(function_field::input);
    const std::vector<std::string_view> outputs = function.strings(function_field::output);
    if (operation.inputs.size() > inputs.size() || operation.outputs.size() > outputs.size()) {
      invalid_model("the function has only ", inputs.size(), " inputs and ", outputs.size(), " outputs");
    }
    std::ranges::move(resolved_attributes(function.messages(function_field::defaults), {}),
                      std::back_inserter(setting.attributes));
    setting.opset = read_opset(function.messages(function_field::opset_import), setting.opset);
    if (!callers_.insert(&function).second) invalid_model("the function calls itself");
    // Each call has its own copies of the names and the attributes.
    BudgetScope::take_heap(function.size(), 1);
    auto& names = scopes_.emplace_front();
    for (size_t i = 0; i < inputs.size(); ++i)
      names[inputs[i]] = i < operation.inputs.size() ? operation.inputs[i] : no_slot;
    for (size_t i = 0; i < operation.outputs.size(); ++i) {
      if (operation.outputs[i] == no_slot || names.emplace(outputs[i], operation.outputs[i]).second) continue;
      use(names[outputs[i]]);
      body.block.operations.push_back(operation.assignment({names[outputs[i]]}, {operation.outputs[i]}));
      body.settings.push_back(setting);
    }
    std::swap(call_, setting);
    add_nodes(function.messages(function_field::node), body);
    std::swap(call_, setting);
    scopes_.pop_front();
    callers_.erase(&function);
  }

  void add_operations(Operation operation, const Setting& setting, std::vector<Operation>& operations) {
    const auto structured = structured_operators().find(operation.type);
    const auto plain =
        structured == structured_operators().end() ? std::optional(operator_of(operation.type)) : std::nullopt;
    if (setting.opset < oldest_opset || setting.opset > newest_opset) {
      unsupported("opset ", setting.opset, " is not in ", oldest_opset, "..", newest_opset);
    }
    for (const Slot slot : operation.inputs) use(slot);
    for (const Slot slot : operation.outputs) use(slot);  // so that writing to an initializer counts as twice
    Node node = node_of(operation, setting);
    if (!plain) {
      const Control control{operation, node, context_, context_.draft, std::bind_front(&GraphReader::read_graph, this)};
      std::ranges::move(structured->second(control), std::back_inserter(operations));
      return node.finish();
    }
    plain->bind(node, operation);
    if (operation.type == "Constant")
      context_.known[operation.outputs[0]] = node_of(operation, setting).constant("value");
    if (operation.type == "Identity" && context_.outlines.contains(operation.inputs[0])) {
      context_.outlines[operation.outputs[0]] = context_.outline_of(operation.inputs[0]);
    }
    if (node.state()) {
      const Slot state =
          context_.draft.new_variable(text(operation.name, '@', context_.draft.variable_count()), node.state());
      operation.inputs.push_back(state);
      operation.outputs.push_back(state);
    }
    operations.push_back(std::move(operation));
  }

  Context context_;
  Refusals refusals_;
  // The names of each graph and each call that is being read, from the innermost on.
  std::deque<std::unordered_map<std::string_view, Slot>> scopes_;
  std::unordered_map<Slot, StoredTensor> initializers_;
  // By domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, Message> functions_;
  // Of the innermost call, or else of the model.
  Setting call_;
  // The functions that are being read.
  std::set<const Message*> callers_;
};

Metadata read_metadata(const Message& model, const Message& graph) {
  Metadata metadata{.producer = std::string(model.string(model_field::producer)),
                    .domain = std::string(model.string(model_field::domain)),
                    .description = std::string(model.string(model_field::description)),
                    .version = model.integer(model_field::version),
                    .graph_name = std::string(graph.string(graph_field::name)),
                    .graph_description = std::string(graph.string(graph_field::description))};
  for (const Message& entry : model.messages(model_field::entries)) {
    metadata.entries[std::string(entry.string(entry_field::key))] = entry.string(entry_field::value);
  }
  return metadata;
}

}  // namespace

Program read_model(const SharedBytes& file, const std::filesystem::path& path) {
  const Message model({reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()});
  if (!model.has(model_field::graph) || !model.has(model_field::opset_import)) {
    invalid_model("the ONNX file is truncated or corrupt: it lacks a graph or an opset");
  }
  const Message graph = model.message(model_field::graph);
  GraphReader reader(model, {file.owner, path});
  Program program = reader.read(graph);
  program.metadata = read_metadata(model, graph);
  if (!reader.has_read_other_files()) program.file = file;
  return program;
}

}  // namespace tercel::onnx

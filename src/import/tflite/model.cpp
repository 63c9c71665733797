#include "import/tflite/model.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "import/codes.hpp"
#include "import/order.hpp"
#include "import/refusals.hpp"
#include "import/tflite/builtins.hpp"
#include "import/tflite/node.hpp"
#include "import/tflite/quantized.hpp"
#include "import/tflite/tensor.hpp"

namespace tercel::tflite {
namespace {

constexpr uint32_t schema_version = 3;

namespace model_slot {
constexpr int version = 0, operator_codes = 1, subgraphs = 2, buffers = 4;
}
namespace code_slot {
constexpr int short_code = 0, custom_code = 1, code = 3;
}
namespace graph_slot {
constexpr int tensors = 0, inputs = 1, outputs = 2, operators = 3;
}
namespace operator_slot {
constexpr int code_index = 0, inputs = 1, outputs = 2, options_type = 3, options = 4, custom_options = 5,
              second_options_type = 11;
}

const OperatorTable<Node>& operators() {
  static const OperatorTable<Node> table{each(through_floats, elementwise_operators()),
                                         each(through_floats, reduce_operators()),
                                         each(through_floats, source_operators()),
                                         each(through_floats, window_operators()),
                                         each(on_integers, shape_operators()),
                                         each(on_integers, slice_operators()),
                                         product_operators(),
                                         detection_operators(),
                                         mediapipe_operators(),
                                         recurrent_operators(),
                                         signal_operators()};
  return table;
}

std::string operator_type(const Table& code) {
  // Old files have only the short field, and new ones fill it with 127 where the code does not fit.
  const auto long_code = code.scalar<int32_t>(code_slot::code);
  const std::string name =
      name_in(builtin_names, long_code != 0 ? long_code : code.scalar<int8_t>(code_slot::short_code));
  return name == "CUSTOM" ? text("custom ", code.string(code_slot::custom_code)) : name;
}

// A tensor's slot is its index in the subgraph.
class GraphReader {
 public:
  GraphReader(const SharedBytes& file, const Table& model, const Table& graph)
      : file_(file),
        graph_(graph),
        buffers_(model.tables(model_slot::buffers)),
        tensors_(graph.tables(graph_slot::tensors)),
        is_computed_(tensors_.size()) {
    for (const Table& code : model.tables(model_slot::operator_codes)) types_.push_back(operator_type(code));
    for (const Table& tensor : tensors_) names_.push_back(tensor_name(tensor));
  }

  Program read() {
    program_.format = "tflite";
    program_.constants.resize(tensors_.size());
    program_.input_slots = slots_in(graph_, graph_slot::inputs);
    program_.output_slots = slots_in(graph_, graph_slot::outputs);
    for (const Slot slot : program_.input_slots) is_computed_[slot] = true;
    for (const Slot slot : program_.input_slots) program_.inputs.push_back(port_of(slot, true));
    for (const Table& node : graph_.tables(graph_slot::operators)) add_operation(node);
    for (const Slot slot : program_.output_slots) program_.outputs.push_back(port_of(slot, false));
    refusals_.throw_if_any();
    order_operations(program_, names_);
    return std::move(program_);
  }

 private:
  std::vector<Slot> slots_in(const Table& table, int field, Slot lowest = 0) const {
    std::vector<Slot> slots = table.vector<Slot>(field);
    for (const Slot slot : slots) {
      if (slot < lowest || slot >= std::ssize(tensors_)) {
        invalid_model("tensor ", slot, " is not among the ", tensors_.size());
      }
    }
    return slots;
  }

  // A tensor is read by its first user, so one that nothing uses can be of any kind.
  void use(Slot slot) {
    if (slot == no_slot || program_.constants[slot]) return;
    tensor_type(tensors_[slot]);
    if (is_computed_[slot]) return check_computable(tensors_[slot]);
    program_.constants[slot] = read_constant(tensors_[slot], buffers_, file_);
  }

  Port port_of(Slot slot, bool is_input) {
    Port port{.name = std::string(names_[slot]), .tensor_index = slot};
    refusals_.attempt(is_input ? "input" : "output", port.name, "", [&] {
      read_port(tensors_[slot], is_input, port);
      use(slot);
    });
    return port;
  }

  void add_operation(const Table& node) {
    const auto code_index = node.scalar<uint32_t>(operator_slot::code_index);
    if (code_index >= types_.size()) invalid_model("operator code ", code_index, " is not among the ", types_.size());
    Operation& operation = program_.operations.emplace_back();
    operation.type = types_[code_index];
    operation.inputs = slots_in(node, operator_slot::inputs, no_slot);
    operation.outputs = slots_in(node, operator_slot::outputs);
    for (const Slot slot : operation.outputs) is_computed_[slot] = true;
    // The format names only tensors.
    if (!operation.outputs.empty()) operation.name = names_[operation.outputs[0]];
    if (operation.name.empty()) operation.name = text('#', program_.operations.size() - 1);
    refusals_.attempt("node", operation.name, operation.type, [&] {
      const Operator<Node>& entry = operators().at(operation.type);
      for (const Slot slot : operation.inputs) use(slot);
      for (const Slot slot : operation.outputs) use(slot);
      if (node.scalar<uint8_t>(operator_slot::second_options_type) != 0)
        unsupported("builtin_options_2 is not supported");
      const int options_type = node.scalar<uint8_t>(operator_slot::options_type);
      entry.bind(Node(operation, tensors_, options_type, node.table(operator_slot::options),
                      node.bytes(operator_slot::custom_options)),
                 operation);
    });
  }

  const SharedBytes& file_;
  Table graph_;
  std::vector<Table> buffers_;
  std::vector<Table> tensors_;
  std::vector<bool> is_computed_;
  std::vector<std::string> types_;
  std::vector<std::string_view> names_;
  Program program_;
  Refusals refusals_;
};

}  // namespace

Program read_model(const SharedBytes& file) {
  const Table model = Table::root(file.bytes);
  const auto version = model.scalar<uint32_t>(model_slot::version);
  if (version != schema_version) unsupported("TFLite schema version ", version, " is not ", schema_version);
  const std::vector<Table> graphs = model.tables(model_slot::subgraphs);
  if (graphs.empty()) invalid_model("the TFLite file has no subgraph");
  return GraphReader(file, model, graphs[0]).read();
}

}  // namespace tercel::tflite

#include "import/tflite/model.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "import/tflite/graph.hpp"
#include "import/tflite/slots.hpp"
#include "import/tflite/tensor.hpp"

namespace tercel::tflite {
namespace {

namespace signature_slot {
constexpr int inputs = 0, outputs = 1, key = 2, subgraph = 4;
}
namespace entry_slot {
constexpr int name = 0, tensor = 1;
}

// With the ports of `signature`, or else with those of the first subgraph and `more_outputs`.
Program read_program(File& file, const std::optional<Table>& signature, std::span<const int> more_outputs = {}) {
  Reading reading{file};
  GraphReader graph(reading, signature ? signature->scalar<uint32_t>(signature_slot::subgraph) : 0);
  Block main{.operations = graph.read_operations()};
  const auto read_ports = [&](bool are_inputs, std::vector<Slot>& slots) {
    std::vector<Port> ports;
    if (signature) {
      for (const Table& entry : signature->tables(are_inputs ? signature_slot::inputs : signature_slot::outputs)) {
        ports.push_back(graph.port(entry.scalar<int>(entry_slot::tensor), are_inputs, entry.string(entry_slot::name)));
      }
    } else {
      std::vector<int> tensors = are_inputs ? graph.inputs() : graph.outputs();
      if (!are_inputs) tensors.insert(tensors.end(), more_outputs.begin(), more_outputs.end());
      for (const int tensor : tensors) ports.push_back(graph.port(tensor, are_inputs, std::nullopt));
    }
    for (const Port& port : ports) slots.push_back(graph.slot(port.tensor_index));
    return ports;
  };
  std::vector<Port> inputs = read_ports(true, main.parameters);
  std::vector<Port> outputs = read_ports(false, main.results);
  const std::set<int> own_inputs(graph.inputs().begin(), graph.inputs().end());
  for (const Port& port : inputs) {
    if (!own_inputs.contains(port.tensor_index)) {
      invalid_model("\"", port.name, "\" is no input of the subgraph");
    }
  }
  reading.refusals.throw_if_any(file.is_circle() ? "circle" : "tflite", inputs, outputs);
  Program program = reading.draft.finish(std::move(main), std::move(reading.setup));
  program.inputs = std::move(inputs);
  program.outputs = std::move(outputs);
  return program;
}

std::vector<Port> list_tensors(const File& file) {
  std::vector<Port> ports;
  int index = 0;
  for (const Table& tensor : file.graph(0).tables(graph_slot::tensors)) {
    Port port{.name = std::string(tensor_name(tensor)), .tensor_index = index++};
    try {
      read_port(tensor, true, port);
      ports.push_back(std::move(port));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unsupported) throw;
    }
  }
  return ports;
}

}  // namespace

bool is_model(std::span<const std::byte> bytes) {
  if (bytes.size() < 8) return false;
  const std::string_view identifier(reinterpret_cast<const char*>(&bytes[4]), 4);
  return identifier == "TFL3" || identifier == "CIR0";
}

std::vector<std::string> operator_names(bool of_circle) {
  const OperatorTable<Node> own{circle_operators()};
  std::vector<std::string> names = GraphReader::operator_names();
  std::erase_if(names, [&](const std::string& name) { return own.has(name) != of_circle; });
  return names;
}

Program read_model(const SharedBytes& bytes) {
  const auto file = std::make_shared<File>(bytes);
  Program program = read_program(*file, std::nullopt);
  for (const Table& signature : file->signatures()) {
    program.signatures.push_back({std::string(signature.string(signature_slot::key)),
                                  [file, signature] { return read_program(*file, signature); }});
  }
  program.tensors = [file] { return list_tensors(*file); };
  program.with_outputs = [file](std::span<const int> tensors) { return read_program(*file, std::nullopt, tensors); };
  return program;
}

}  // namespace tercel::tflite

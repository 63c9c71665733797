// A subgraph is read anew for each operator that calls it, so that every call has slots of its own. A handle to a
// resource variable is followed at load, and its slot holds an empty constant.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "import/draft.hpp"
#include "import/refusals.hpp"
#include "import/tflite/file.hpp"
#include "import/tflite/node.hpp"

namespace tercel::tflite {

// What the subgraphs of one program share.
struct Reading {
  File& file;
  Draft draft{file.is_circle() ? "circle" : "tflite"};
  Refusals refusals;
  Block setup;
  std::set<size_t> setup_graphs;
  std::map<std::string, std::pair<Slot, DType>> variables;
  // The subgraphs that are being read, from the outermost on.
  std::vector<size_t> callers;
};

// Tensors go by their index in the subgraph.
class GraphReader {
 public:
  GraphReader(Reading& reading, size_t index);

  const std::vector<int>& inputs() const { return inputs_; }
  const std::vector<int>& outputs() const { return outputs_; }
  std::vector<Operation> read_operations();
  // Of all that any subgraph may hold.
  static std::vector<std::string> operator_names();
  // After the operations. It has the tensor's name unless it is given one.
  Port port(int tensor, bool is_input, std::optional<std::string_view> name);
  Slot slot(int tensor) const { return tensor == no_slot ? no_slot : slots_[tensor]; }

 private:
  // What passes between subgraphs: elements of a type, or a handle to the variable of that name.
  using Kind = std::variant<DType, std::string>;
  struct Call {
    Block block;
    std::vector<Kind> results;
  };

  std::vector<int> tensors_in(const Table& table, int field, int lowest = 0) const;
  void check_tensor(int tensor, int lowest = 0) const;
  std::vector<Slot> slots(std::span<const int> tensors) const;
  void use(int tensor);
  Slot variable(const std::string& name, int like);
  void add_operation(const Table& table, size_t number);
  // `operation` has tensors where the program's has slots.
  void add_computation(Operation& operation, Node& node);

  // control.cpp
  using ControlReaders = std::map<std::string_view, void (GraphReader::*)(const Operation&, Node&)>;
  static const ControlReaders& control_readers();
  // False if the operator is neither control flow nor about a resource variable.
  bool add_control(const Operation& operation, Node& node);
  void add_handle(const Operation& operation, Node& node);
  void add_read(const Operation& operation, Node& node);
  void add_assignment(const Operation& operation, Node& node);
  void add_call_once(const Operation& operation, Node& node);
  void add_if(const Operation& operation, Node& node);
  void add_while(const Operation& operation, Node& node);
  void add_case(const Operation& operation, Node& node);
  void add_composite(const Operation& operation, Node& node);
  // Calls `graph` with the operation's inputs from `first_argument` on.
  Block called_block(const Operation& operation, size_t graph, size_t first_argument);
  // Calls the one of `graphs` that the first input names. They have the numbers from `first` on.
  Block chosen_block(const Operation& operation, std::span<const uint32_t> graphs, size_t first);
  // Appends operations that set the outputs to the results of `block`.
  void add_block(const Operation& operation, Block block);
  const std::string& handle(int tensor) const;
  std::vector<Kind> kinds(std::span<const int> tensors);
  void receive(std::span<const int> tensors, const std::vector<Kind>& given, std::string_view noun);
  Call call(size_t graph, const std::vector<Kind>& arguments);

  Reading& reading_;
  size_t index_;
  std::vector<Table> tensors_;
  std::vector<Table> operators_;
  std::vector<int> inputs_;
  std::vector<int> outputs_;
  std::vector<Slot> slots_;
  std::vector<bool> is_computed_;
  std::map<int, std::string> handles_;
  std::vector<Operation> operations_;
};

}  // namespace tercel::tflite

#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "import/operator.hpp"
#include "import/tflite/blocks.hpp"
#include "import/tflite/coding.hpp"
#include "import/tflite/file.hpp"

namespace tercel::tflite {

// Which of an operator's tensors are complex; see signal.hpp.
struct ComplexTensors {
  std::vector<bool> inputs;
  std::vector<bool> outputs;
};

// The types of the union builtin_options_2 count from here.
inline constexpr int second_options = 256;

// An operator of the file, while its entry in the table reads it.
class Node {
 public:
  Node(const Operation& operation, const File& file, std::span<const Table> tensors, const Table& table,
       std::vector<int> intermediates);

  const File& file() const { return file_; }
  // Throws unless these inputs are there, for an operator whose earlier ones are optional.
  void require(std::initializer_list<size_t> inputs) const;
  // As the file declares them.
  DType input_type(size_t index) const;
  DType output_type(size_t index = 0) const;
  // An operator that asks for this gives as many values. Any other may have only one output.
  int64_t output_count();
  // Likewise, and throws unless there are `count`.
  void expect_outputs(int64_t count);
  // Whether any input or output is a quantized tensor of 8 or 16 bits.
  bool is_quantized() const;
  // An operator that asks for these is given the integers as they are, and handles their quantization itself.
  // Integers of more than 16 bits are mostly biases, whose scale the other operands determine, or plain numbers.
  Codings codings(bool takes_wide = false);
  bool has_taken_codings() const { return has_taken_codings_; }
  // Of the first input; 0 if it is not quantized.
  double zero_point() const;
  // The grids of the tensors that the file lists as the operator's intermediates.
  std::vector<Coding> intermediates() const;
  // Declares that these inputs are variable tensors, whose new values the lowering gives after the outputs.
  void updates(std::vector<size_t> inputs) { updated_ = std::move(inputs); }
  const std::vector<size_t>& updated() const { return updated_; }
  // No other node of the subgraph has it.
  int number() const { return operation_.outputs[0]; }
  // Gives the node a variable. The lowering gets it after the inputs, and gives its next value last.
  void keep_state(ConstantPtr initial) { state_ = std::move(initial); }
  const ConstantPtr& state() const { return state_; }
  // Of the first output. Only an operator that asks for this may give such a type.
  std::optional<Microscaling> microscaling();
  bool has_complex_input() const;
  // Only an operator that asks for these may have complex tensors.
  ComplexTensors complex_tensors();
  // A custom operator's options.
  std::span<const std::byte> custom_options() const { return custom_options_; }

  // The schema of the operator's options: their type's number, and the names of their slots in order. The members below
  // take those names. A slot that is named here but never read must be one that cannot change the result.
  void options(int type, std::initializer_list<std::string_view> names);
  int32_t integer(std::string_view name, int32_t otherwise = 0) const;
  float real(std::string_view name) const;
  bool flag(std::string_view name, bool otherwise = false) const;
  // Of int32 in builtin_options, and of int64 in builtin_options_2.
  Dims dims(std::string_view name) const;
  template <class T>
  T scalar(std::string_view name) const {
    return options_.scalar<T>(slot_of(name));
  }
  template <class T>
  std::vector<T> vector(std::string_view name) const {
    return options_.vector<T>(slot_of(name));
  }
  std::string_view string(std::string_view name) const { return options_.string(slot_of(name)); }
  // What an enumeration stands for, with one of `choices` for each of its values from 0 on.
  template <class T>
  T choice(std::string_view name, std::initializer_list<T> choices) const {
    return choices.begin()[enumerator(name, choices.size())];
  }
  // From the slot "activation".
  Activation activation() const;

  // Refuses the options and outputs that are left over.
  void finish() const;

 private:
  int slot_of(std::string_view name) const;
  size_t enumerator(std::string_view name, size_t count) const;

  const Operation& operation_;
  const File& file_;
  std::span<const Table> tensors_;
  int options_type_;
  Table options_;
  std::span<const std::byte> custom_options_;
  std::vector<int> intermediates_;
  std::vector<size_t> updated_;
  std::vector<std::string_view> names_;
  ConstantPtr state_;
  int64_t outputs_given_ = 1;
  bool has_taken_codings_ = false;
  bool takes_complex_ = false;
  bool gives_microscaled_ = false;
};

using Operators = std::vector<Operator<Node>>;

// Each family has a file.
Operators detection_operators();
Operators elementwise_operators();
Operators product_operators();
Operators reduce_operators();
Operators shape_operators();
Operators slice_operators();
Operators source_operators();
Operators window_operators();
Operators mediapipe_operators();
Operators recurrent_operators();
Operators signal_operators();
Operators circle_operators();
Operators index_operators();
Operators patch_operators();
Operators random_operators();
Operators suppression_operators();

}  // namespace tercel::tflite

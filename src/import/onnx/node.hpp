#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "import/draft.hpp"
#include "import/onnx/tensor.hpp"
#include "import/operator.hpp"
#include "tercel/operators.hpp"

namespace tercel::onnx {

// What began as an attribute and became an input in some opset. It gives no value if it was left out.
using Argument = std::function<Value(const Inputs&)>;

// Each AttributeProto under its name, which in a function's body need not be its own.
using StoredAttributes = std::vector<std::pair<std::string_view, Message>>;

// What the nodes of one file share.
struct Context {
  Draft draft{"onnx"};
  TensorReader tensors;
  // The value of each slot that the file states outright.
  std::unordered_map<Slot, ConstantPtr> known;
  // For each sequence and each optional, the second slot that sequence.hpp describes.
  std::unordered_map<Slot, Slot> outlines;

  // `no_slot` for a tensor.
  Slot outline_of(Slot slot) const { return outlines.contains(slot) ? outlines.at(slot) : no_slot; }
  Slot add_outline(Slot slot) { return slot == no_slot ? no_slot : outlines[slot] = draft.new_slot(); }
};

// The attributes of a NodeProto. One that refers to an attribute of its function is taken from `given`, or left out.
StoredAttributes resolved_attributes(const std::vector<Message>& attributes, const StoredAttributes& given);

// A node of the file, while its operator reads it. Each attribute can be read once; one without a default is required.
class Node {
 public:
  Node(const Operation& operation, StoredAttributes attributes, int64_t opset, Context& context)
      : operation_(operation), unread_(std::move(attributes)), opset_(opset), context_(context) {}

  int64_t opset() const { return opset_; }
  size_t input_count() const { return operation_.inputs.size(); }
  // Null unless the file states that input outright.
  ConstantPtr constant_input(size_t index) const;
  // An operator that asks for this gives as many values. Any other may have only one output.
  size_t output_count();

  // No other node of the file has it.
  int number() const { return operation_.outputs[0]; }
  // Gives the node a variable. The lowering gets it after the inputs, and gives its next value after the outputs.
  void keep_state(ConstantPtr initial) { state_ = std::move(initial); }
  const ConstantPtr& state() const { return state_; }

  bool has(std::string_view name) const;
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {});
  bool flag(std::string_view name, bool otherwise = false);
  float real(std::string_view name, std::optional<float> otherwise = {});
  // Empty if absent.
  std::string_view string(std::string_view name);
  std::vector<int64_t> integers(std::string_view name);
  std::vector<float> reals(std::string_view name);
  std::vector<std::string_view> strings(std::string_view name);
  // A number, a list of numbers or a tensor. Null if absent.
  ConstantPtr constant(std::string_view name);
  Message graph(std::string_view name);
  // Of the elements of whatever the attribute declares.
  DType type(std::string_view name);
  // The attribute `name` before opset `since`, and input `index` from then on.
  Argument argument(std::string_view name, int64_t since, size_t index);
  // For attributes that, by their definition, change nothing in what is supported.
  void without_effect(std::initializer_list<std::string_view> names);

  // What a string attribute stands for. The first choice is the default.
  template <class T>
  T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> choices) {
    std::vector<std::string_view> words;
    for (const auto& entry : choices) words.push_back(entry.first);
    return choices.begin()[word_index(name, words)].second;
  }

  // Reads all that are numbers, strings or lists of them.
  Attributes plain_attributes();

  // Refuses the attributes and outputs that are left over.
  void finish() const;

 private:
  std::optional<Message> take(std::string_view name);
  std::optional<Message> take(std::string_view name, int64_t type, bool required = false);
  size_t word_index(std::string_view name, std::span<const std::string_view> words);

  const Operation& operation_;
  StoredAttributes unread_;
  int64_t opset_;
  Context& context_;
  ConstantPtr state_;
  size_t outputs_given_ = 1;
};

using Operators = std::vector<Operator<Node>>;

// Each family has a file.
Operators elementwise_operators();
Operators linear_operators();
Operators normalization_operators();
Operators product_operators();
Operators qlinear_operators();
Operators random_operators();
Operators reduce_operators();
Operators resize_operators();
Operators shape_operators();
Operators source_operators();
Operators window_operators();
Operators attention_operators();
Operators index_operators();
Operators recurrent_operators();
Operators signal_operators();
Operators bit_operators();
Operators diffusion_operators();
Operators einsum_operators();
Operators loss_operators();
Operators order_operators();
Operators patch_operators();
Operators sampling_operators();
Operators stateful_operators();

}  // namespace tercel::onnx

#include "import/tflite/node.hpp"

#include <algorithm>
#include <cassert>

#include "import/tflite/slots.hpp"
#include "import/tflite/tensor.hpp"
#include "tensor/element.hpp"

namespace tercel::tflite {
namespace {

bool any_complex(std::span<const Table> tensors, std::span<const Slot> slots) {
  return std::ranges::any_of(slots, [&](Slot slot) { return slot != no_slot && is_complex(tensors[slot]); });
}

}  // namespace

Node::Node(const Operation& operation, const File& file, std::span<const Table> tensors, const Table& table,
           std::vector<int> intermediates)
    : operation_(operation),
      file_(file),
      tensors_(tensors),
      options_type_(table.scalar<uint8_t>(operator_slot::options_type)),
      options_(table.table(operator_slot::options)),
      custom_options_(file.custom_options(table)),
      intermediates_(std::move(intermediates)) {
  const int second_type = table.scalar<uint8_t>(operator_slot::second_options_type);
  if (second_type == 0) return;
  if (options_.slot_count() > 0) invalid_model("the node has both builtin_options and builtin_options_2");
  options_type_ = second_options + second_type;
  options_ = table.table(operator_slot::second_options);
}

void Node::require(std::initializer_list<size_t> inputs) const {
  for (const size_t index : inputs) {
    if (index >= operation_.inputs.size() || operation_.inputs[index] == no_slot) {
      invalid_model("the required input ", index, " is missing");
    }
  }
}

DType Node::input_type(size_t index) const { return tensor_type(tensors_[operation_.inputs[index]]); }

DType Node::output_type(size_t index) const { return tensor_type(tensors_[operation_.outputs[index]]); }

int64_t Node::output_count() { return outputs_given_ = std::ssize(operation_.outputs); }

void Node::expect_outputs(int64_t count) {
  if (output_count() != count) invalid_model("expected ", count, " outputs");
}

bool Node::is_quantized() const {
  const auto has_scale = [&](Slot slot) {
    return slot != no_slot && is_narrow(tensor_type(tensors_[slot])) &&
           !read_quantization(tensors_[slot]).scales.empty();
  };
  return std::ranges::any_of(operation_.inputs, has_scale) || std::ranges::any_of(operation_.outputs, has_scale);
}

Codings Node::codings(bool takes_wide) {
  has_taken_codings_ = true;
  const auto of = [&](const std::vector<Slot>& slots) {
    std::vector<Coding> codings(slots.size());
    for (size_t i = 0; i < slots.size(); ++i) {
      if (slots[i] == no_slot) continue;
      const Table& tensor = tensors_[slots[i]];
      if (takes_wide || is_narrow(tensor_type(tensor))) codings[i] = Coding(tensor);
    }
    return codings;
  };
  return {of(operation_.inputs), of(operation_.outputs)};
}

std::vector<Coding> Node::intermediates() const {
  std::vector<Coding> codings;
  codings.reserve(intermediates_.size());
  for (const int tensor : intermediates_) codings.emplace_back(tensors_[tensor]);
  return codings;
}

double Node::zero_point() const {
  const Table& tensor = tensors_[operation_.inputs[0]];
  const std::vector<int64_t> zeros =
      is_narrow(tensor_type(tensor)) ? read_quantization(tensor).zero_points : std::vector<int64_t>();
  return zeros.empty() ? 0 : static_cast<double>(zeros[0]);
}

std::optional<Microscaling> Node::microscaling() {
  gives_microscaled_ = true;
  return read_microscaling(tensors_[operation_.outputs[0]]);
}

bool Node::has_complex_input() const { return any_complex(tensors_, operation_.inputs); }

ComplexTensors Node::complex_tensors() {
  takes_complex_ = true;
  ComplexTensors result;
  for (const Slot slot : operation_.inputs) result.inputs.push_back(any_complex(tensors_, {&slot, 1}));
  for (const Slot slot : operation_.outputs) result.outputs.push_back(is_complex(tensors_[slot]));
  return result;
}

void Node::options(int type, std::initializer_list<std::string_view> names) {
  if (options_type_ != type && options_.slot_count() > 0) {
    invalid_model("expected options of type ", type, ", got type ", options_type_);
  }
  names_ = names;
}

int Node::slot_of(std::string_view name) const {
  const auto found = std::find(names_.begin(), names_.end(), name);
  assert(found != names_.end());
  return static_cast<int>(found - names_.begin());
}

int32_t Node::integer(std::string_view name, int32_t otherwise) const {
  return options_.scalar(slot_of(name), otherwise);
}

float Node::real(std::string_view name) const { return options_.scalar<float>(slot_of(name)); }

bool Node::flag(std::string_view name, bool otherwise) const {
  return options_.scalar<uint8_t>(slot_of(name), otherwise ? 1 : 0) != 0;
}

Dims Node::dims(std::string_view name) const {
  return options_type_ < second_options ? options_.dims(slot_of(name)) : Dims(vector<int64_t>(name));
}

size_t Node::enumerator(std::string_view name, size_t count) const {
  const size_t value = options_.scalar<uint8_t>(slot_of(name));
  if (value >= count) unsupported(name, " ", value, " is not in 0..", count - 1);
  return value;
}

Activation Node::activation() const { return choice<Activation>("activation", {{}, {.low = 0}, {-1, 1}, {0, 6}}); }

void Node::finish() const {
  if (!takes_complex_ && (has_complex_input() || any_complex(tensors_, operation_.outputs))) {
    unsupported("the operator does not take complex64");
  }
  for (const Slot output : operation_.outputs) {
    if (!gives_microscaled_ && read_microscaling(tensors_[output])) unsupported("only QUANTIZE gives MXFP4 or MXINT8");
  }
  for (auto slot = static_cast<int>(names_.size()); slot < options_.slot_count(); ++slot) {
    if (options_.has(slot)) unsupported("the option in slot ", slot, " is not supported");
  }
  if (std::ssize(operation_.outputs) > outputs_given_) invalid_model("expected 1 output");
}

}  // namespace tercel::tflite

#include "import/tflite/node.hpp"

#include <algorithm>
#include <cassert>

#include "import/tflite/tensor.hpp"
#include "tensor/element.hpp"

namespace tercel::tflite {

DType Node::input_type(size_t index) const { return tensor_type(tensors_[operation_.inputs[index]]); }

DType Node::output_type() const { return tensor_type(tensors_[operation_.outputs[0]]); }

int64_t Node::output_count() { return outputs_given_ = std::ssize(operation_.outputs); }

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

bool Node::flag(std::string_view name) const { return options_.scalar<uint8_t>(slot_of(name)) != 0; }

Dims Node::dims(std::string_view name) const { return options_.dims(slot_of(name)); }

size_t Node::enumerator(std::string_view name, size_t count) const {
  const size_t value = options_.scalar<uint8_t>(slot_of(name));
  if (value >= count) unsupported(name, " ", value, " is not in 0..", count - 1);
  return value;
}

Activation Node::activation() const { return choice<Activation>("activation", {{}, {.low = 0}, {-1, 1}, {0, 6}}); }

void Node::finish() const {
  for (auto slot = static_cast<int>(names_.size()); slot < options_.slot_count(); ++slot) {
    if (options_.has(slot)) unsupported("the option in slot ", slot, " is not supported");
  }
  if (std::ssize(operation_.outputs) > outputs_given_) invalid_model("expected 1 output");
}

}  // namespace tercel::tflite

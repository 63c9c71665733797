#include "import/onnx/node.hpp"

#include <algorithm>
#include <string>

#include "import/codes.hpp"
#include "import/onnx/ports.hpp"

namespace tercel::onnx {
namespace {

// Of an AttributeProto.
namespace field {
constexpr uint32_t name = 1, real = 2, integer = 3, string = 4, tensor = 5, graph = 6, reals = 7, integers = 8,
                   strings = 9, declared_type = 14, type = 20, reference = 21, sparse_tensor = 22;
}

namespace kind {
constexpr int64_t real = 1, integer = 2, string = 3, tensor = 4, graph = 5, reals = 6, integers = 7, strings = 8,
                  sparse_tensor = 11, declared_type = 13;
}

std::string kind_name(int64_t code) {
  return name_in(
      "undefined float int string tensor graph floats ints strings tensors graphs sparse_tensor sparse_tensors type",
      code);
}

float single_real(const Message& attribute) {
  const std::vector<float> values = attribute.reals(field::real);
  return values.empty() ? 0 : values.back();
}

template <class T>
ConstantPtr copied(DType type, const std::vector<T>& values, bool is_list) {
  return Constant::stored(type, is_list ? Dims{std::ssize(values)} : Dims(),
                          copy_bytes(std::as_bytes(std::span(values))));
}

}  // namespace

StoredAttributes resolved_attributes(const std::vector<Message>& attributes, const StoredAttributes& given) {
  StoredAttributes resolved;
  for (const Message& attribute : attributes) {
    const std::string_view reference = attribute.string(field::reference);
    const auto found = std::ranges::find(given, reference, &StoredAttributes::value_type::first);
    if (reference.empty() || found != given.end()) {
      resolved.emplace_back(attribute.string(field::name), reference.empty() ? attribute : found->second);
    }
  }
  return resolved;
}

ConstantPtr Node::constant_input(size_t index) const {
  const auto found = context_.known.find(index < input_count() ? operation_.inputs[index] : no_slot);
  return found == context_.known.end() ? nullptr : found->second;
}

size_t Node::output_count() { return outputs_given_ = operation_.outputs.size(); }

bool Node::has(std::string_view name) const {
  return std::any_of(unread_.begin(), unread_.end(), [&](const auto& entry) { return entry.first == name; });
}

std::optional<Message> Node::take(std::string_view name) {
  const auto found =
      std::find_if(unread_.begin(), unread_.end(), [&](const auto& entry) { return entry.first == name; });
  if (found == unread_.end()) return std::nullopt;
  const Message attribute = found->second;
  unread_.erase(found);
  return attribute;
}

std::optional<Message> Node::take(std::string_view name, int64_t type, bool required) {
  const std::optional<Message> attribute = take(name);
  if (!attribute && required) invalid_model("the required attribute \"", name, "\" is missing");
  if (attribute && attribute->integer(field::type) != type) {
    invalid_model("attribute \"", name, "\": expected ", kind_name(type), ", got ",
                  kind_name(attribute->integer(field::type)));
  }
  return attribute;
}

int64_t Node::integer(std::string_view name, std::optional<int64_t> otherwise) {
  const auto attribute = take(name, kind::integer, !otherwise);
  return attribute ? attribute->integer(field::integer) : otherwise.value_or(0);
}

bool Node::flag(std::string_view name, bool otherwise) {
  const int64_t value = integer(name, otherwise ? 1 : 0);
  if (value != 0 && value != 1) unsupported(name, " ", value, " is not one of 0, 1");
  return value == 1;
}

float Node::real(std::string_view name, std::optional<float> otherwise) {
  const auto attribute = take(name, kind::real, !otherwise);
  return attribute ? single_real(*attribute) : otherwise.value_or(0);
}

std::string_view Node::string(std::string_view name) {
  const auto attribute = take(name, kind::string);
  return attribute ? attribute->string(field::string) : "";
}

std::vector<int64_t> Node::integers(std::string_view name) {
  const auto attribute = take(name, kind::integers);
  return attribute ? attribute->integers(field::integers) : std::vector<int64_t>();
}

std::vector<float> Node::reals(std::string_view name) {
  const auto attribute = take(name, kind::reals);
  return attribute ? attribute->reals(field::reals) : std::vector<float>();
}

std::vector<std::string_view> Node::strings(std::string_view name) {
  const auto attribute = take(name, kind::strings);
  return attribute ? attribute->strings(field::strings) : std::vector<std::string_view>();
}

ConstantPtr Node::constant(std::string_view name) {
  const auto attribute = take(name);
  if (!attribute) return nullptr;
  switch (const int64_t type = attribute->integer(field::type)) {
    case kind::real: return copied(DType::float32, std::vector{single_real(*attribute)}, false);
    case kind::reals: return copied(DType::float32, attribute->reals(field::reals), true);
    case kind::integer: return copied(DType::int64, std::vector{attribute->integer(field::integer)}, false);
    case kind::integers: return copied(DType::int64, attribute->integers(field::integers), true);
    case kind::tensor: return context_.tensors.read({attribute->message(field::tensor)});
    case kind::sparse_tensor: return context_.tensors.read({attribute->message(field::sparse_tensor), true});
    default: invalid_model("attribute \"", name, "\": expected numbers, got ", kind_name(type));
  }
}

Message Node::graph(std::string_view name) {
  return take(name, kind::graph, true).value_or(Message({})).message(field::graph);
}

DType Node::type(std::string_view name) {
  return DeclaredType(take(name, kind::declared_type, true).value_or(Message({})).message(field::declared_type))
      .elements();
}

Argument Node::argument(std::string_view name, int64_t since, size_t index) {
  if (opset_ >= since) return [index](const Inputs& in) { return in[index]; };
  if (index < operation_.inputs.size()) invalid_model("\"", name, "\" is an attribute before opset ", since);
  return [value = constant(name)](const Inputs& in) { return value ? in.builder.constant(value) : Value(); };
}

void Node::without_effect(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) take(name);
}

size_t Node::word_index(std::string_view name, std::span<const std::string_view> words) {
  const std::string_view word = string(name);
  if (word.empty()) return 0;
  const auto found = std::find(words.begin(), words.end(), word);
  if (found != words.end()) return found - words.begin();
  std::string known(words[0]);
  for (const std::string_view other : words.subspan(1)) known.append(", ").append(other);
  unsupported(name, " \"", word, "\" is not one of ", known);
}

Attributes Node::plain_attributes() {
  Attributes all;
  const auto as = []<class T>(const T& /*element*/, const auto& list) {
    return std::vector<T>(list.begin(), list.end());
  };
  for (const auto& [name, attribute] : std::vector(unread_)) {
    Attribute& value = all[std::string(name)];
    switch (const int64_t type = attribute.integer(field::type)) {
      case kind::real: value = double{real(name)}; break;
      case kind::integer: value = integer(name); break;
      case kind::string: value = std::string(take(name).value_or(attribute).string(field::string)); break;
      case kind::reals: value = as(0.0, reals(name)); break;
      case kind::integers: value = integers(name); break;
      case kind::strings: value = as(std::string(), strings(name)); break;
      default: unsupported("attribute \"", name, "\": a custom operator takes no ", kind_name(type));
    }
  }
  return all;
}

void Node::finish() const {
  std::string names;
  for (const auto& entry : unread_) names += text(names.empty() ? "\"" : ", \"", entry.first, '"');
  if (!names.empty()) unsupported("attribute ", names, " is not supported in opset ", opset_);
  if (operation_.outputs.size() > outputs_given_) unsupported("outputs after the first are not supported");
}

}  // namespace tercel::onnx

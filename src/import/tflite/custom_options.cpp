#include "import/tflite/custom_options.hpp"

// Otherwise the header needs a compiled library, to parse numbers from strings.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include <flatbuffers/flexbuffers.h>

#include <cstring>
#include <utility>
#include <vector>

#include "base/error.hpp"

namespace tercel::tflite {
namespace {

bool is_number(const flexbuffers::Reference& value) { return value.IsNumeric() || value.IsBool(); }

template <class List>
std::optional<Attribute> numbers_in(const List& list) {
  std::vector<int64_t> integers;
  std::vector<double> reals;
  bool has_real = false;
  for (size_t i = 0; i < list.size(); ++i) {
    if (!is_number(list[i])) return std::nullopt;
    has_real = has_real || list[i].IsFloat();
    integers.push_back(list[i].IsFloat() ? 0 : list[i].AsInt64());
    reals.push_back(list[i].AsDouble());
  }
  return has_real ? Attribute(std::move(reals)) : Attribute(std::move(integers));
}

std::optional<Attribute> attribute_in(const flexbuffers::Reference& value) {
  if (is_number(value)) return value.IsFloat() ? Attribute(value.AsDouble()) : Attribute(value.AsInt64());
  if (value.IsString()) return value.AsString().str();
  if (value.IsTypedVector()) return numbers_in(value.AsTypedVector());
  if (value.IsFixedTypedVector()) return numbers_in(value.AsFixedTypedVector());
  return value.IsUntypedVector() ? numbers_in(value.AsVector()) : std::nullopt;
}

// None unless the bytes are a map, all of whose values are attributes.
std::optional<Attributes> read_map(std::span<const std::byte> bytes) {
  // Entries may share a long value, so a few bytes can stand for many.
  constexpr size_t most_bytes = size_t{1} << 26;
  const auto* first = reinterpret_cast<const uint8_t*>(bytes.data());
  const std::vector<uint8_t> aligned(first, first + bytes.size());
  std::vector<uint8_t> visited;
  if (aligned.empty() || !flexbuffers::VerifyBuffer(aligned.data(), aligned.size(), &visited) ||
      !flexbuffers::GetRoot(aligned).IsMap()) {
    return std::nullopt;
  }
  const flexbuffers::Map map = flexbuffers::GetRoot(aligned).AsMap();
  if (map.Keys().size() != map.size() || map.size() > most_bytes / aligned.size()) return std::nullopt;
  Attributes attributes;
  for (size_t i = 0; i < map.size(); ++i) {
    // The verifier does not follow a map's keys, nor look for their ends.
    const char* key = map.Keys()[i].AsKey();
    const uintptr_t offset = reinterpret_cast<uintptr_t>(key) - reinterpret_cast<uintptr_t>(aligned.data());
    if (offset >= aligned.size()) return std::nullopt;
    const std::string name(key, strnlen(key, aligned.size() - offset));
    if (name.starts_with('_')) continue;  // addressed to the converter
    std::optional<Attribute> value = attribute_in(map.Values()[i]);
    if (!value) return std::nullopt;
    attributes[name] = std::move(*value);
  }
  return attributes;
}

}  // namespace

Attributes custom_attributes(std::span<const std::byte> options) {
  if (options.empty()) return {};
  return read_map(options).value_or(Attributes{{"options", std::vector(options.begin(), options.end())}});
}

CustomOptions::CustomOptions(std::span<const std::byte> bytes) {
  std::optional<Attributes> map = read_map(bytes);
  if (!map) invalid_model("the custom options are not a FlexBuffers map of plain values");
  unread_ = std::move(*map);
}

double CustomOptions::take(const std::string& name, double lowest, double highest, std::optional<double> otherwise) {
  if (const auto entry = unread_.extract(name)) {
    const auto* integer = std::get_if<int64_t>(&entry.mapped());
    const auto* real = std::get_if<double>(&entry.mapped());
    if (integer == nullptr && real == nullptr) unsupported("the option ", name, " is not a number");
    otherwise = real != nullptr ? *real : static_cast<double>(*integer);
  }
  if (!otherwise) invalid_model("the option ", name, " is missing");
  if (!(*otherwise >= lowest && *otherwise <= highest))
    invalid_model(name, " ", *otherwise, " is not in ", lowest, "..", highest);
  return *otherwise;
}

void CustomOptions::finish() const {
  if (!unread_.empty()) unsupported("the option ", unread_.begin()->first, " is not supported");
}

}  // namespace tercel::tflite

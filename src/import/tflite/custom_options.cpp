#include "import/tflite/custom_options.hpp"

// Otherwise the header needs a compiled library, to parse numbers from strings.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include <flatbuffers/flexbuffers.h>

#include <cstring>
#include <vector>

#include "base/error.hpp"

namespace tercel::tflite {

CustomOptions::CustomOptions(std::span<const std::byte> bytes) {
  const auto* first = reinterpret_cast<const uint8_t*>(bytes.data());
  const std::vector<uint8_t> aligned(first, first + bytes.size());
  if (aligned.empty() || !flexbuffers::VerifyBuffer(aligned.data(), aligned.size()) ||
      !flexbuffers::GetRoot(aligned).IsMap()) {
    invalid_model("the custom options are not a FlexBuffers map");
  }
  const flexbuffers::Map map = flexbuffers::GetRoot(aligned).AsMap();
  if (map.Keys().size() != map.size()) invalid_model("the custom options do not have one name each");
  for (size_t i = 0; i < map.size(); ++i) {
    // The verifier does not follow a map's keys, nor look for their ends.
    const char* key = map.Keys()[i].AsKey();
    const uintptr_t offset = reinterpret_cast<uintptr_t>(key) - reinterpret_cast<uintptr_t>(aligned.data());
    if (offset >= aligned.size()) invalid_model("the name of a custom option lies outside them");
    const std::string name(key, strnlen(key, aligned.size() - offset));
    if (name.starts_with('_')) continue;  // addressed to the converter
    const flexbuffers::Reference value = map.Values()[i];
    if (!value.IsNumeric() && !value.IsBool()) unsupported("the option ", name, " is not a number");
    numbers_[name] = value.AsDouble();
  }
}

double CustomOptions::take(const std::string& name, double lowest, double highest, std::optional<double> otherwise) {
  if (const auto entry = numbers_.extract(name)) otherwise = entry.mapped();
  if (!otherwise) invalid_model("the option ", name, " is missing");
  if (!(*otherwise >= lowest && *otherwise <= highest))
    invalid_model(name, " ", *otherwise, " is not in ", lowest, "..", highest);
  return *otherwise;
}

void CustomOptions::finish() const {
  if (!numbers_.empty()) unsupported("the option ", numbers_.begin()->first, " is not supported");
}

}  // namespace tercel::tflite

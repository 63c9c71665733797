#include "import/package/manifest.hpp"

#include <nlohmann/json.hpp>
#include <sstream>

#include "base/error.hpp"

namespace tercel::package {
namespace {

using nlohmann::json;

constexpr size_t largest_manifest = size_t{1} << 20;
constexpr size_t most_models = 256;

// Empty if it is absent.
const json& list_in(const json& object, const char* key) {
  static const json none = json::array();
  const auto found = object.find(key);
  if (found != object.end() && !found->is_array()) invalid_model('"', key, "\" is not a list");
  return found == object.end() ? none : *found;
}

std::string string_in(const json& value, const char* key) {
  if (!value.is_string())
    invalid_model('"', key, "\" holds a value of type ", value.type_name(), " where a string belongs");
  return value.get<std::string>();
}

std::vector<std::string> strings_in(const json& object, const char* key) {
  std::vector<std::string> strings;
  for (const json& value : list_in(object, key)) strings.push_back(string_in(value, key));
  return strings;
}

End end_of(const std::string& triple, size_t model_count) {
  std::istringstream stream(triple);
  End end{};
  size_t subgraph = 0;
  (((stream >> end.model).ignore() >> subgraph).ignore()) >> end.index;
  if (triple != text(end.model, ':', subgraph, ':', end.index))
    invalid_model('"', triple, "\" is not model:subgraph:index");
  if (end.model >= model_count) invalid_model('"', triple, "\" names none of the ", model_count, " models");
  if (subgraph != 0) unsupported('"', triple, "\" names another subgraph than the first");
  return end;
}

json parsed(std::span<const std::byte> content) {
  if (content.size() > largest_manifest) invalid_model("it has over ", largest_manifest, " bytes");
  try {
    return json::parse(std::string_view(reinterpret_cast<const char*>(content.data()), content.size()));
  } catch (const json::exception& error) {
    invalid_model("it is not JSON: ", error.what());
  }
}

}  // namespace

Manifest read_manifest(std::span<const std::byte> content) {
  const json root = parsed(content);
  Manifest manifest{strings_in(root, "models"), strings_in(root, "configs")};
  const size_t count = manifest.models.size();
  if (count == 0 || count > most_models) invalid_model("\"models\" must list 1 to ", most_models, " files");
  if (const auto major = root.find("major-version"); major != root.end() && *major != "1" && *major != 1) {
    unsupported("the major-version is not 1");
  }
  for (const std::string& type : strings_in(root, "model-types")) {
    if (type != "tflite" && type != "circle") unsupported("the model type \"", type, "\" is not one of tflite, circle");
  }
  for (const std::string& triple : strings_in(root, "pkg-inputs")) manifest.inputs.push_back(end_of(triple, count));
  for (const std::string& triple : strings_in(root, "pkg-outputs")) manifest.outputs.push_back(end_of(triple, count));
  for (const json& entry : list_in(root, "model-connect")) {
    if (!entry.contains("from") || !entry.contains("to"))
      invalid_model(R"(an entry of "model-connect" lacks "from" or "to")");
    const End from = end_of(string_in(entry["from"], "from"), count);
    for (const std::string& triple : strings_in(entry, "to"))
      manifest.connections.push_back({from, end_of(triple, count)});
  }
  if (manifest.outputs.empty() && !(manifest.inputs.empty() && manifest.connections.empty())) {
    invalid_model("\"pkg-outputs\" is missing");
  }
  return manifest;
}

}  // namespace tercel::package

#include "tercel/model.hpp"

#include <utility>

#include "base/error.hpp"
#include "import/import.hpp"
#include "runtime/internals.hpp"
#include "runtime/plan_cache.hpp"

namespace tercel {
namespace {

template <class Read>
Model imported(const std::string& source, const Read& read) {
  Program program = with_place([&] { return source; }, read);
  program.source = source;
  return RuntimeInternals::model_of(std::move(program));
}

template <class Named>
size_t index_of(const std::vector<Named>& ports, std::string_view name, const char* kind) {
  for (size_t index = 0; index < ports.size(); ++index) {
    if (ports[index].name == name) return index;
  }
  std::string known;
  for (const Named& port : ports) known += text(known.empty() ? "\"" : ", \"", port.name, '"');
  invalid_argument("the model has no ", kind, " \"", name, "\"; its ", kind, "s are ", known.empty() ? "none" : known);
}

}  // namespace

Model RuntimeInternals::model_of(Program program) { return Model(std::make_shared<PlanCache>(std::move(program))); }

Model Model::load(const std::filesystem::path& path) {
  return imported(path.string(), [&] { return import_path(path); });
}

Model Model::from_bytes(std::span<const std::byte> bytes) {
  return imported("model in memory", [&] { return import_model(copy_bytes(bytes)); });
}

const std::string& Model::format() const { return plans_->program().format; }
const std::vector<Port>& Model::inputs() const { return plans_->program().inputs; }
const std::vector<Port>& Model::outputs() const { return plans_->program().outputs; }
size_t Model::input_index(std::string_view name) const { return index_of(inputs(), name, "input"); }
size_t Model::output_index(std::string_view name) const { return index_of(outputs(), name, "output"); }

std::vector<std::string> Model::signature_names() const {
  std::vector<std::string> names;
  for (const Signature& signature : plans_->program().signatures) names.push_back(signature.name);
  return names;
}

Model Model::signature(std::string_view name) const {
  const std::vector<Signature>& signatures = plans_->program().signatures;
  return Model(plans_->plans_of(signatures[index_of(signatures, name, "signature")]));
}

}  // namespace tercel

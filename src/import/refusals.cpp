#include "import/refusals.hpp"

#include <algorithm>

#include "base/budget.hpp"
#include "base/error.hpp"

namespace tercel {
namespace {

thread_local Survey* current_survey = nullptr;

}  // namespace

Surveying::Surveying(Survey& survey) { current_survey = &survey; }
Surveying::~Surveying() { current_survey = nullptr; }

void Refusals::attempt(std::string_view noun, std::string_view name, std::string_view type,
                       const std::function<void()>& work) {
  if (current_survey && noun == "node") current_survey->nodes.push_back({std::string(name), std::string(type)});
  try {
    work();
  } catch (const PastLimit&) {
    throw;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::out_of_memory) throw;
    const std::string place = text(noun, " \"", name, '"');
    const std::string reason = text(type.empty() ? "" : text(" (", type, ")"), ": ", error.what());
    if (error.kind() != ErrorKind::unsupported) invalid_model(place, reason);
    places_[reason].push_back(place);
    if (current_survey) current_survey->unsupported.push_back({text(noun), text(name), text(type), error.what()});
  }
}

void Refusals::throw_if_any(std::string_view format, const std::vector<Port>& inputs,
                            const std::vector<Port>& outputs) const {
  if (current_survey) {
    current_survey->format = format;
    current_survey->inputs = inputs;
    current_survey->outputs = outputs;
  }
  if (places_.empty()) return;
  constexpr size_t most_listed = 5;
  const bool several = places_.size() > 1;
  std::string message = several ? "several things are not supported:" : "";
  for (const auto& [reason, places] : places_) {
    message += several ? "\n  " : "";
    for (size_t i = 0; i < std::min(places.size(), most_listed); ++i) message += (i > 0 ? ", " : "") + places[i];
    if (places.size() > most_listed) message += text(" and ", places.size() - most_listed, " more");
    message += reason;
  }
  unsupported(message);
}

}  // namespace tercel

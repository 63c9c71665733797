#include "base/budget.hpp"
#include "base/error.hpp"
#include "import/import.hpp"
#include "import/refusals.hpp"
#include "tercel/inspect.hpp"

namespace tercel {
namespace {

// Calls `read`, and returns whether all was supported. If not, `found` lists what was not.
template <class Read>
bool attempt(Survey& found, Unsupported whole, const Read& read) {
  const size_t listed = found.unsupported.size();
  try {
    read();
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported) throw;
    whole.reason = error.what();
    if (found.unsupported.size() == listed) found.unsupported.push_back(whole);
    return false;
  }
}

Survey survey_of(const std::filesystem::path& path) {
  Survey found;
  Program program;
  found.loads = attempt(found, {"model"}, [&] {
    const Surveying surveying(found);
    program = import_path(path);
  });
  if (!found.loads) return found;
  // Those of a package are not its last model's.
  found.format = program.format;
  found.inputs = program.inputs;
  found.outputs = program.outputs;
  for (const Signature& signature : program.signatures) attempt(found, {"signature", signature.name}, signature.read);
  return found;
}

}  // namespace

Survey survey(const std::filesystem::path& path) {
  return within(Budget::of(Limits::from_environment()),
                [&] { return with_place([&] { return path.string(); }, [&] { return survey_of(path); }); });
}

}  // namespace tercel

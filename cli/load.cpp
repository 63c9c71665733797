#include "load.hpp"

#include "stopwatch.hpp"

namespace tercel::cli {

Loaded load(const ModelOptions& options, WithoutFile without_file) {
  Stopwatch reading;
  const Model model = Model::load(options.path);
  Session session(options.signature ? model.signature(*options.signature) : model, {.threads = options.threads});
  const double reading_ms = reading.lap();
  std::vector<BoundInput> inputs = bind_inputs(session, options.metadata(), options.inputs, without_file);
  Stopwatch planning;
  session.prepare();
  return {std::move(session), std::move(inputs), reading_ms + planning.lap()};
}

}  // namespace tercel::cli

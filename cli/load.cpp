#include "load.hpp"

#include "stopwatch.hpp"

namespace tercel::cli {

Loaded load(const ModelOptions& options, WithoutFile without_file) {
  Stopwatch reading;
  Session session(Model::load(options.path), {.threads = options.threads});
  const double reading_ms = reading.lap();
  std::vector<BoundInput> inputs = bind_inputs(session, options.path, options.inputs, without_file);
  Stopwatch planning;
  session.prepare();
  return {std::move(session), std::move(inputs), reading_ms + planning.lap()};
}

}  // namespace tercel::cli

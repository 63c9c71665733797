#include "load.hpp"

#include "stopwatch.hpp"

namespace tercel::cli {

Loaded load(const ModelOptions& options, WithoutFile without_file) {
  Stopwatch reading;
  const Device device = options.device ? Device::named(*options.device) : Device::from_environment();
  const double device_ms = reading.lap();
  const Precision precision = options.precision ? precision_named(*options.precision) : precision_from_environment();
  const Model model = Model::load(options.path);
  const SessionOptions settings{device, options.threads, precision};
  Session session(options.signature ? model.signature(*options.signature) : model, settings);
  const double reading_ms = reading.lap();
  const bool has_metadata = !options.signature && (model.format() == "tflite" || model.format() == "circle");
  const auto metadata = has_metadata ? std::optional(options.path) : std::nullopt;
  std::vector<BoundInput> inputs = bind_inputs(session, metadata, options.inputs, without_file);
  Stopwatch planning;
  session.prepare();
  return {std::move(session), std::move(inputs), reading_ms + planning.lap(), settings, device_ms, metadata};
}

}  // namespace tercel::cli

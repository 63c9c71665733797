#include "load.hpp"

#include "format.hpp"
#include "stopwatch.hpp"

namespace tercel::cli {
namespace {

std::map<std::string, Device> parse_pins(const std::vector<std::string>& arguments) {
  std::map<std::string, Device> pins;
  for (const std::string& argument : arguments) {
    const size_t sign = argument.rfind('=');
    if (sign == std::string::npos) reject("--pin {} is not NODE=DEVICE or OPERATOR=DEVICE, such as Conv=gpu", argument);
    pins.insert_or_assign(argument.substr(0, sign), Device::named(argument.substr(sign + 1)));
  }
  return pins;
}

}  // namespace

Loaded load(const ModelOptions& options, WithoutFile without_file) {
  Stopwatch reading;
  const Device device = options.device ? Device::named(*options.device) : Device::from_environment();
  const std::map<std::string, Device> pins = parse_pins(options.pins);
  const double device_ms = reading.lap();
  const Precision precision = options.precision ? precision_named(*options.precision) : precision_from_environment();
  const Model model = Model::load(options.path);
  const SessionOptions settings{device, options.threads, precision, pins};
  Session session(options.signature ? model.signature(*options.signature) : model, settings);
  const double reading_ms = reading.lap();
  const bool has_metadata = !options.signature && (model.format() == "tflite" || model.format() == "circle");
  const auto metadata = has_metadata ? std::optional(options.path) : std::nullopt;
  std::vector<BoundInput> inputs = bind_inputs(session, metadata, options.inputs, without_file);
  Stopwatch planning;
  session.prepare();
  return {std::move(session), std::move(inputs), reading_ms + planning.lap(), settings,
          device_ms,          metadata,          options.shows_placement};
}

void print_placement(const Loaded& loaded) {
  if (!loaded.shows_placement) return;
  static constexpr std::string_view row = "{:10} {:8} {:9} {:22} {}\n";
  fmt::print(row, "device", "type", "precision", "operator", "node");
  for (const auto& [node, op, device, type, precision, reason] : loaded.session.placement()) {
    fmt::print(row, device, name_of(type), describe(precision), printable(op),
               printable(reason.empty() ? node : fmt::format("{} ({})", node, reason)));
  }
}

}  // namespace tercel::cli

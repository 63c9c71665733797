#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "commands.hpp"
#include "format.hpp"
#include "json.hpp"
#include "steps.hpp"

namespace tercel::cli {
namespace {

// What one run does.
struct Trial {
  Loaded loaded;
  std::vector<StepProfile> steps;
};

struct Findings {
  Survey file;
  std::vector<std::string> signatures;
  std::optional<Trial> trial;
  // Why a model that loads has no trial, unless it is for something unsupported.
  std::optional<Error> failure;
};

Findings examine(const ModelOptions& options) {
  Findings found{survey(options.path)};
  if (!found.file.loads) return found;
  try {
    const Model model = Model::load(options.path);
    found.signatures = model.signature_names();
    const Model chosen = options.signature ? model.signature(*options.signature) : model;
    found.file.inputs = chosen.inputs();
    found.file.outputs = chosen.outputs();
    Loaded loaded = load(options, WithoutFile::use_noise);
    std::vector<StepProfile> steps = loaded.session.profile(1);
    found.trial = {std::move(loaded), std::move(steps)};
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::unsupported) {
      found.file.unsupported.push_back({.part = "model", .reason = error.what()});
    } else {
      found.failure = error;
    }
  }
  return found;
}

// The commonest first.
std::vector<std::pair<std::string, int>> count_operators(const Survey& file) {
  std::map<std::string, int> counts;
  for (const NodeName& node : file.nodes) ++counts[node.type];
  std::vector<std::pair<std::string, int>> ordered(counts.begin(), counts.end());
  std::ranges::stable_sort(ordered, {}, [](const auto& entry) { return -entry.second; });
  return ordered;
}

// Its type and its shape then mean nothing.
bool is_refused(const Survey& file, std::string_view part, const Port& port) {
  return std::ranges::any_of(file.unsupported,
                             [&](const Unsupported& item) { return item.part == part && item.name == port.name; });
}

Json report_of(const Survey& file, std::string_view part, const std::vector<Port>& ports) {
  Json list = Json::array();
  for (const Port& port : ports) {
    Json& entry = list.emplace_back(Json{{"name", port.name}, {"type", nullptr}, {"shape", nullptr}});
    if (is_refused(file, part, port)) continue;
    entry["type"] = name_of(port.type);
    if (port.shape) entry["shape"] = json_of(*port.shape);
    entry["size_names"] = port.size_names;
    const auto& [scales, zero_points, axis] = port.quantization;
    if (!scales.empty()) entry["quantization"] = {{"scales", scales}, {"zero_points", zero_points}, {"axis", axis}};
  }
  return list;
}

Json report_of(const std::string& path, const Trial& trial) {
  Json report = json_of(path, trial.loaded);
  report.erase("model");
  const Session& session = trial.loaded.session;
  Json& outputs = report["outputs"] = Json::array();
  for (const Port& port : session.model().outputs())
    outputs.push_back(json_of(port.name, session.output(outputs.size())));
  const StepProfile total = total_of(trial.steps);
  report.update({{"steps", trial.steps.size()}, {"multiplies", total.multiplies}, {"bytes", total.bytes}});
  report.update(json_of(session.memory_use()));
  return report;
}

Json report_of(const std::string& path, const Findings& found) {
  const Survey& file = found.file;
  Json report = {{"model", path},
                 {"format", file.format},
                 {"inputs", report_of(file, "input", file.inputs)},
                 {"outputs", report_of(file, "output", file.outputs)},
                 {"signatures", found.signatures},
                 {"operators", Json::object()},
                 {"unsupported", Json::array()},
                 {"run", found.trial ? report_of(path, *found.trial) : Json()}};
  for (const auto& [type, count] : count_operators(file)) report["operators"][type] = count;
  for (const auto& [part, name, type, reason] : file.unsupported) {
    report["unsupported"].push_back({{"part", part}, {"name", name}, {"type", type}, {"reason", reason}});
  }
  if (found.failure) report["failure"] = found.failure->what();
  return report;
}

// With the file's names for the sizes that vary, and the quantization.
std::string describe_fully(const Port& port) {
  std::vector<std::string> sizes;
  for (const int64_t size : port.shape.value_or(Dims{})) {
    const std::string name = sizes.size() < port.size_names.size() ? port.size_names[sizes.size()] : "";
    const std::string varying = name.empty() ? "?" : printable(name);
    sizes.push_back(size < 0 ? varying : std::to_string(size));
  }
  const std::string text =
      port.shape ? fmt::format("{}[{}]", name_of(port.type), fmt::join(sizes, ",")) : describe(port);
  const auto& [scales, zero_points, axis] = port.quantization;
  if (scales.size() == 1)
    return fmt::format("{}, scale {:g}, zero point {}", text, scales[0], fmt::join(zero_points, ","));
  return scales.empty() ? text : fmt::format("{}, {} scales along axis {}", text, scales.size(), axis);
}

void print_ports(const Survey& file, std::string_view part, const std::vector<Port>& ports) {
  for (const Port& port : ports) {
    fmt::print("{:6} \"{}\" {}\n", part, printable(port.name),
               is_refused(file, part, port) ? "(unsupported)" : describe_fully(port));
  }
}

void print_unsupported(const Survey& file) {
  std::map<std::string, std::vector<std::string>> places;
  for (const auto& [part, name, type, reason] : file.unsupported) {
    std::vector<std::string>& list = places[type.empty() ? reason : fmt::format("{}: {}", type, reason)];
    if (part != "model") list.push_back(fmt::format("{} \"{}\"", part, name));
  }
  if (!places.empty()) fmt::print("\nunsupported\n");
  for (const auto& [reason, list] : places) {
    fmt::print("  {}\n", printable(reason));
    for (const std::string& place : list) fmt::print("    {}\n", printable(place));
  }
}

void print_trial(const Trial& trial) {
  const Session& session = trial.loaded.session;
  std::vector<std::string> shapes;
  shapes.reserve(trial.loaded.inputs.size());
  for (const BoundInput& input : trial.loaded.inputs) shapes.push_back(describe(input.tensor.shape()));
  const StepProfile total = total_of(trial.steps);
  fmt::print("\none run on {}{}{}\n", describe(session), shapes.empty() ? "" : ", for ", fmt::join(shapes, " "));
  fmt::print("  work   {} steps, {:.3f} million multiplies, {:.3f} MB read and written\n", trial.steps.size(),
             static_cast<double>(total.multiplies) / 1e6, static_cast<double>(total.bytes) / 1e6);
  fmt::print("  arena  {}\n", describe(session.memory_use()));
  print_placement(trial.loaded);
}

void print_text(const std::string& path, const Findings& found) {
  const Survey& file = found.file;
  fmt::print("{}{}{}\n", path, file.format.empty() ? "" : ": ", file.format);
  print_ports(file, "input", file.inputs);
  print_ports(file, "output", file.outputs);
  for (const std::string& name : found.signatures) fmt::print("signature \"{}\"\n", printable(name));
  fmt::print("\n{} nodes\n", file.nodes.size());
  for (const auto& [type, count] : count_operators(file)) fmt::print("{:7}  {}\n", count, printable(type));
  if (found.trial) print_trial(*found.trial);
  print_unsupported(file);
}

}  // namespace

void inspect(const ModelOptions& model) {
  const Findings found = examine(model);
  model.json ? print_json(report_of(model.path, found)) : print_text(model.path, found);
  if (const size_t count = found.file.unsupported.size(); count > 0) {
    throw Error(ErrorKind::unsupported,
                fmt::format("{}: {} part{} not supported", model.path, count, count == 1 ? " is" : "s are"));
  }
  if (!found.failure) return;
  // Sizes of 1 and noise are only guesses, so a model is not to blame for refusing them.
  const bool is_guess =
      model.inputs.files.empty() && model.inputs.shapes.empty() && found.failure->kind() == ErrorKind::invalid_model &&
      std::ranges::any_of(found.file.inputs, [](const Port& port) { return port.shape != port.default_shape; });
  if (!is_guess) throw Error(*found.failure);
  fmt::print(stderr, "tercel: for the work and the memory, give --shape or input files. With guessed ones: {}\n",
             printable(found.failure->what()));
}

}  // namespace tercel::cli

#include <algorithm>
#include <cmath>

#include "commands.hpp"
#include "format.hpp"
#include "json.hpp"
#include "values.hpp"

namespace tercel::cli {
namespace {

// The largest difference, over the baseline's largest finite magnitude. It is infinite if the shapes differ, or if an
// infinity or a NaN is not in both.
double difference(const Tensor& found, const Tensor& baseline) {
  if (found.shape() != baseline.shape()) return HUGE_VAL;
  const std::vector<double> values = real_values_of(found);
  const std::vector<double> expected = real_values_of(baseline);
  double largest = 0;
  double scale = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isfinite(values[i]) && std::isfinite(expected[i])) {
      largest = std::max(largest, std::abs(values[i] - expected[i]));
      scale = std::max(scale, std::abs(expected[i]));
    } else if (values[i] != expected[i] && !(std::isnan(values[i]) && std::isnan(expected[i]))) {
      return HUGE_VAL;
    }
  }
  return largest / (scale > 0 ? scale : 1);
}

struct Divergence {
  NodeName node;
  double difference = 0;
  // The largest of any node before it.
  double earlier = 0;
};

struct Comparison {
  const Loaded& checked;
  SessionOptions baseline;
  double tolerance = 0;

  Session run(const Model& model, const SessionOptions& options) const {
    Session session(model, options);
    for (size_t index = 0; index < checked.inputs.size(); ++index)
      session.bind_input(index, checked.inputs[index].tensor);
    session.run();
    return session;
  }

  // Looks at a part of the tensors at a time, which bounds the memory and leaves all earlier nodes fused.
  std::optional<Divergence> first_divergence() const {
    constexpr size_t least_part = 64;
    constexpr size_t most_parts = 8;
    const Model& model = checked.session.model();
    const std::vector<NodeName> nodes = result_nodes(model);
    const size_t part = std::max(least_part, nodes.size() / most_parts + 1);
    double earlier = 0;
    for (size_t first = 0; first < nodes.size(); first += part) {
      const Model exposed = with_results(model, first, std::min(part, nodes.size() - first));
      const Session found = run(exposed, checked.options);
      const Session expected = run(exposed, baseline);
      for (size_t index = 0; index < exposed.outputs().size(); ++index) {
        const double share = difference(found.output(index), expected.output(index));
        if (share > tolerance) return Divergence{nodes[first + index], share, earlier};
        earlier = std::max(earlier, share);
      }
    }
    return std::nullopt;
  }
};

struct Outcome {
  std::string baseline_device;
  // For each output.
  std::vector<double> differences;
  bool agrees = true;
  std::optional<Divergence> first;
};

Outcome outcome_of(const Comparison& comparison) {
  const Session& found = comparison.checked.session;
  const Session expected = comparison.run(found.model(), comparison.baseline);
  Outcome outcome{expected.device_description()};
  for (size_t index = 0; index < found.model().outputs().size(); ++index) {
    outcome.differences.push_back(difference(found.output(index), expected.output(index)));
    outcome.agrees &= outcome.differences.back() <= comparison.tolerance;
  }
  if (!outcome.agrees) outcome.first = comparison.first_divergence();
  return outcome;
}

Json report_of(const std::string& path, const Comparison& comparison, const Outcome& outcome) {
  const Session& session = comparison.checked.session;
  Json report = json_of(path, comparison.checked);
  report.update({{"precision", describe(comparison.checked.options.precision)},
                 {"baseline_device", outcome.baseline_device},
                 {"baseline_precision", describe(comparison.baseline.precision)},
                 {"tolerance", comparison.tolerance},
                 {"agrees", outcome.agrees},
                 {"outputs", Json::array()},
                 {"first_divergence", nullptr}});
  for (size_t index = 0; index < outcome.differences.size(); ++index) {
    Json& output =
        report["outputs"].emplace_back(json_of(session.model().outputs()[index].name, session.output(index)));
    output["difference"] = outcome.differences[index];
  }
  if (const auto& first = outcome.first) {
    report["first_divergence"] = {{"node", first->node.name},
                                  {"type", first->node.type},
                                  {"difference", first->difference},
                                  {"earlier_difference", first->earlier}};
  }
  return report;
}

void print_text(const Comparison& comparison, const Outcome& outcome) {
  const Session& session = comparison.checked.session;
  const auto worded = [](double share) {
    return std::isinf(share) ? "differs in shape, NaN or infinity" : fmt::format("differs by {:.2g}", share);
  };
  print_inputs(comparison.checked.inputs);
  print_placement(comparison.checked);
  fmt::print("checking {}, {}, against {}, {}\n", session.device_description(),
             describe(comparison.checked.options.precision), outcome.baseline_device,
             describe(comparison.baseline.precision));
  for (size_t index = 0; index < outcome.differences.size(); ++index) {
    const Tensor& output = session.output(index);
    fmt::print("output \"{}\" {}: {}\n", printable(session.model().outputs()[index].name),
               describe(output.type(), output.shape()), worded(outcome.differences[index]));
  }
  fmt::print("the outputs {} within {:g} of their largest values\n", outcome.agrees ? "agree" : "do NOT agree",
             comparison.tolerance);
  if (const auto& first = outcome.first) {
    fmt::print("first to diverge: node \"{}\" ({}) {}, and those before it by at most {:.2g}\n",
               printable(first->node.name), printable(first->node.type), worded(first->difference), first->earlier);
  } else if (!outcome.agrees) {
    fmt::print("no node diverges when each is computed by itself, so the difference comes from fusing them\n");
  }
}

}  // namespace

bool compare(const ModelOptions& model, const CompareOptions& options) {
  if (options.tolerance && !(*options.tolerance >= 0 && std::isfinite(*options.tolerance)))
    reject("--tolerance must be a number of 0 or more");
  Loaded checked = load(model, WithoutFile::use_noise);
  const Precision precision = precision_named(options.baseline_precision);
  const bool is_usual =
      checked.options.device == Device::cpu() && checked.options.precision == precision && model.pins.empty();
  const Device device = Device::named(options.baseline_device.value_or(is_usual ? "reference" : "cpu"));
  const bool rounds = precision == Precision::fast || checked.options.precision == Precision::fast;
  const Comparison comparison{
      checked, {device, model.threads, precision}, options.tolerance.value_or(rounds ? 2e-2 : 1e-3)};
  checked.session.run();
  const Outcome outcome = outcome_of(comparison);
  model.json ? print_json(report_of(model.path, comparison, outcome)) : print_text(comparison, outcome);
  return outcome.agrees;
}

}  // namespace tercel::cli

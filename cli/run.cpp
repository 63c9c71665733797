#include <fmt/ranges.h>

#include <cctype>
#include <cmath>
#include <numeric>
#include <set>

#include "commands.hpp"
#include "files.hpp"
#include "format.hpp"
#include "labels.hpp"
#include "metadata.hpp"
#include "npy.hpp"
#include "stopwatch.hpp"
#include "tensor/element.hpp"
#include "values.hpp"

namespace tercel::cli {
namespace {

constexpr int usual_top = 5;

std::string summarize(const Tensor& tensor) {
  constexpr size_t most_shown = 16;
  const std::vector<double> values = values_of(tensor);
  const int digits = is_float(tensor.type()) ? 6 : 17;
  std::string text;
  for (size_t i = 0; i < std::min(values.size(), most_shown); ++i) text += fmt::format(" {:.{}g}", values[i], digits);
  if (values.size() <= most_shown) return text;
  const auto [least, most] = std::ranges::minmax(values);
  return fmt::format("{0} ... (from {1:.{3}g} to {2:.{3}g})", text, least, most, digits);
}

// Whether the tensor is a score for each label, or a batch of such rows.
bool holds_scores(const Tensor& tensor, const Labels& labels) {
  const Dims& shape = tensor.shape();
  const int64_t rows = shape.rank() > 1 ? shape[0] : 1;
  const int64_t classes = std::ssize(labels);
  return std::ranges::count(shape, classes) > 0 && shape.count() == rows * classes;
}

void require_scores(const Session& session, const Labels& labels, const std::string& file) {
  std::vector<std::string> outputs;
  for (size_t index = 0; index < session.model().outputs().size(); ++index) {
    const Tensor& output = session.output(index);
    if (holds_scores(output, labels)) return;
    outputs.push_back(fmt::format("\"{}\" is {}", session.model().outputs()[index].name, describe(output.shape())));
  }
  reject("{} has {} labels, but no output has that many scores: {}", file, labels.size(), fmt::join(outputs, ", "));
}

// For each output, the labels of its scores, or none. They are `given`, or else the model's own.
std::vector<Labels> labels_of_outputs(const Session& session, const std::optional<std::string>& metadata,
                                      const Labels& given) {
  std::vector<Labels> all;
  for (size_t index = 0; index < session.model().outputs().size(); ++index) {
    const Labels labels = given.empty() && metadata ? labels_in(*metadata, index) : given;
    all.push_back(holds_scores(session.output(index), labels) ? labels : Labels());
  }
  return all;
}

void print_top_classes(const Tensor& tensor, const Labels& labels, size_t top) {
  const std::vector<double> scores = real_values_of(tensor);
  std::vector<size_t> classes(labels.size());
  for (size_t row = 0; row < scores.size(); row += labels.size()) {
    if (scores.size() > labels.size()) fmt::print(" row {}\n", row / labels.size());
    std::iota(classes.begin(), classes.end(), 0);
    // NaN comes first, where the user will see it.
    std::ranges::stable_sort(classes, std::greater(),
                             [&](size_t i) { return std::isnan(scores[row + i]) ? HUGE_VAL : scores[row + i]; });
    for (const size_t i : std::span(classes).first(std::min(top, classes.size()))) {
      fmt::print("  {:8.4f}  {} (class {})\n", scores[row + i], labels[i], i);
    }
  }
}

// A short, visible name in the folder itself, whatever the tensor is called, and none of those `taken` so far.
std::string file_name(const std::string& tensor_name, std::set<std::string>& taken) {
  std::string stem = tensor_name.empty() ? "output" : tensor_name.substr(0, 100);
  std::ranges::replace_if(stem, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  std::string name = stem + ".npy";
  for (int number = 2; !taken.insert(name).second; ++number) name = fmt::format("{}-{}.npy", stem, number);
  return name;
}

void report_outputs(const Session& session, const std::vector<Labels>& labels, const RunOptions& options) {
  std::set<std::string> file_names;
  for (size_t index = 0; index < session.model().outputs().size(); ++index) {
    const std::string& name = session.model().outputs()[index].name;
    const Tensor& output = session.output(index);
    const bool classify = !labels[index].empty();
    std::string detail = classify ? "" : summarize(output);
    if (!options.output_folder.empty()) {
      const auto path = std::filesystem::path(options.output_folder) / file_name(name, file_names);
      write_file(path, encode_npy(output));
      detail = " written to " + path.string();
    }
    fmt::print("output \"{}\" {}:{}\n", name, describe(output.type(), output.shape()), detail);
    if (classify) print_top_classes(output, labels[index], options.top.value_or(usual_top));
  }
}

}  // namespace

void run(const ModelOptions& model, const RunOptions& options) {
  const Labels given = options.labels.empty() ? Labels() : parse_labels(read_file(options.labels), options.labels);
  Loaded loaded = load(model, WithoutFile::fail);
  Stopwatch stopwatch;
  loaded.session.run();
  const double run_ms = stopwatch.lap();

  if (!given.empty()) require_scores(loaded.session, given, options.labels);
  const std::vector<Labels> labels = labels_of_outputs(loaded.session, model.metadata(), given);
  if (options.top && std::ranges::all_of(labels, &Labels::empty)) {
    reject("--top requires --labels, since the model has none for its scores");
  }
  print_inputs(loaded.inputs);
  report_outputs(loaded.session, labels, options);
  fmt::print("loaded in {:.2f} ms, ran in {:.3f} ms on {}\n", loaded.milliseconds, run_ms, describe(loaded.session));
}

}  // namespace tercel::cli

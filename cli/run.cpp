#include <fmt/ranges.h>

#include <cctype>
#include <cmath>
#include <set>

#include "commands.hpp"
#include "files.hpp"
#include "format.hpp"
#include "json.hpp"
#include "labels.hpp"
#include "metadata.hpp"
#include "npy.hpp"
#include "stopwatch.hpp"
#include "tensor/element.hpp"
#include "values.hpp"

namespace tercel::cli {
namespace {

constexpr int usual_top = 5;

// What is told of one output.
struct Report {
  std::string name;
  Tensor tensor;
  // Either may be empty.
  Labels labels;
  std::string file;
};

struct Class {
  size_t index;
  double score;
};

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

// For each row of scores.
std::vector<std::vector<Class>> top_classes(const Report& output, size_t top) {
  if (output.labels.empty()) return {};
  std::vector<std::vector<Class>> rows;
  size_t position = 0;
  for (const double score : real_values_of(output.tensor)) {
    const size_t index = position++ % output.labels.size();
    (index == 0 ? rows.emplace_back() : rows.back()).push_back({index, score});
  }
  for (std::vector<Class>& row : rows) {
    // NaN comes first, where the user will see it.
    std::ranges::stable_sort(row, std::greater(),
                             [](Class one) { return std::isnan(one.score) ? HUGE_VAL : one.score; });
    row.resize(std::min(top, row.size()));
  }
  return rows;
}

// A short, visible name in the folder itself, whatever the tensor is called, and none of those `taken` so far.
std::string file_name(const std::string& tensor_name, std::set<std::string>& taken) {
  std::string stem = tensor_name.empty() ? "output" : tensor_name.substr(0, 100);
  std::ranges::replace_if(stem, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  std::string name = stem + ".npy";
  for (int number = 2; !taken.insert(name).second; ++number) name = fmt::format("{}-{}.npy", stem, number);
  return name;
}

// Each with the labels of its scores, which are `given`, or else the model's own.
std::vector<Report> outputs_of(const Loaded& loaded, const Labels& given) {
  std::vector<Report> outputs;
  for (const Port& port : loaded.session.model().outputs()) {
    const Tensor& tensor = loaded.session.output(outputs.size());
    const Labels labels = given.empty() && loaded.metadata ? labels_in(*loaded.metadata, outputs.size()) : given;
    outputs.push_back({port.name, tensor, holds_scores(tensor, labels) ? labels : Labels()});
  }
  return outputs;
}

void save(std::vector<Report>& outputs, const std::filesystem::path& folder) {
  std::set<std::string> taken;
  for (Report& output : outputs) {
    output.file = folder / file_name(output.name, taken);
    write_file(output.file, encode_npy(output.tensor));
  }
}

void print_output(const Report& output, size_t top) {
  const std::string values = output.labels.empty() && output.file.empty() ? summarize(output.tensor) : "";
  fmt::print("output \"{}\" {}:{}\n", printable(output.name), describe(output.tensor.type(), output.tensor.shape()),
             output.file.empty() ? values : " written to " + output.file);
  const std::vector<std::vector<Class>> rows = top_classes(output, top);
  for (size_t row = 0; row < rows.size(); ++row) {
    if (rows.size() > 1) fmt::print(" row {}\n", row);
    for (const auto& [index, score] : rows[row]) {
      fmt::print("  {:8.4f}  {} (class {})\n", score, printable(output.labels[index]), index);
    }
  }
}

Json report_of(const Report& output, size_t top) {
  Json report = json_of(output.name, output.tensor);
  if (!output.file.empty()) report["file"] = output.file;
  if (output.file.empty() && output.labels.empty()) report["values"] = values_of(output.tensor);
  for (const std::vector<Class>& row : top_classes(output, top)) {
    Json& classes = report["top"].emplace_back();
    for (const auto& [index, score] : row) {
      classes.push_back({{"class", index}, {"label", output.labels[index]}, {"score", score}});
    }
  }
  return report;
}

}  // namespace

void run(const ModelOptions& model, const RunOptions& options) {
  const Labels given = options.labels.empty() ? Labels() : parse_labels(read_file(options.labels), options.labels);
  Loaded loaded = load(model, WithoutFile::fail);
  Stopwatch stopwatch;
  loaded.session.run();
  const double run_ms = stopwatch.lap();

  if (!given.empty()) require_scores(loaded.session, given, options.labels);
  std::vector<Report> outputs = outputs_of(loaded, given);
  if (options.top && std::ranges::all_of(outputs, &Labels::empty, &Report::labels)) {
    reject("--top requires --labels, since the model has none for its scores");
  }
  if (!options.output_folder.empty()) save(outputs, options.output_folder);
  const size_t top = options.top.value_or(usual_top);
  if (model.json) {
    Json report = json_of(model.path, loaded);
    report.update({{"load_ms", loaded.milliseconds}, {"run_ms", run_ms}, {"outputs", Json::array()}});
    for (const Report& output : outputs) report["outputs"].push_back(report_of(output, top));
    return print_json(report);
  }
  print_inputs(loaded.inputs);
  print_placement(loaded);
  for (const Report& output : outputs) print_output(output, top);
  fmt::print("loaded in {:.2f} ms, ran in {:.3f} ms on {}\n", loaded.milliseconds, run_ms, describe(loaded.session));
}

}  // namespace tercel::cli

#include <algorithm>
#include <string_view>

#include "commands.hpp"
#include "files.hpp"
#include "format.hpp"
#include "json.hpp"
#include "steps.hpp"
#include "stopwatch.hpp"

namespace tercel::cli {
namespace {

constexpr std::string_view page_template =
#include "profile_page.inc"
    ;

// The first run touches the memory and packs the weights of later stages, so the second tells how many fill a second.
int warm_up(Session& session) {
  session.run();
  Stopwatch stopwatch;
  session.run();
  return static_cast<int>(std::clamp(1000 / stopwatch.lap(), 3.0, 1000.0));
}

// Chrome's Trace Event Format, with the steps' medians end to end, and each one's floor on a track below.
Json trace_of(const Json& report) {
  const auto title = [](const char* kind, int track, const Json& name) -> Json {
    return {{"name", kind}, {"ph", "M"}, {"pid", 1}, {"tid", track}, {"args", {{"name", name}}}};
  };
  Json events = {title("process_name", 1, report["model"]), title("thread_name", 1, "steps"),
                 title("thread_name", 2, "floors")};
  double start_us = 0;
  for (const Json& step : report["steps"]) {
    const auto event = [&](int track, double duration_us) -> Json {
      return {{"name", step["node"]}, {"cat", step["kernel"]}, {"ph", "X"},         {"pid", 1},
              {"tid", track},         {"ts", start_us},        {"dur", duration_us}};
    };
    const double duration_us = 1e3 * step["ms"].get<double>();
    events.emplace_back(event(1, duration_us))["args"] = step;
    // Events of one track must not overlap.
    events.push_back(event(2, std::min(duration_us, 1e3 * step["floor_ms"].get<double>())));
    start_us += duration_us;
  }
  return {{"traceEvents", events}, {"displayTimeUnit", "ns"}};
}

std::string page_of(const Json& report) {
  // Only a "<" can end the script element that holds the report, or open a comment in it.
  std::string data;
  for (const char letter : compact(report)) data += letter == '<' ? "\\u003c" : std::string(1, letter);
  constexpr std::string_view mark = "REPORT";
  return std::string(page_template).replace(page_template.find(mark), mark.size(), data);
}

}  // namespace

void profile(const ModelOptions& model, const ProfileOptions& options) {
  Loaded loaded = load(model, WithoutFile::use_noise);
  const int usual_runs = warm_up(loaded.session);
  const int runs = options.runs > 0 ? options.runs : usual_runs;
  const std::vector<StepProfile> steps = loaded.session.profile(runs);
  const StepProfile total = total_of(steps);

  Json report = json_of(model.path, loaded);
  report.update({{"runs", runs}, {"ms", 1e3 * total.seconds}, {"floor_ms", 1e3 * total.floor_seconds}});
  report.update(json_of(loaded.session.memory_use()));
  report["steps"] = json_of(steps);
  if (!options.trace.empty()) write_file(options.trace, compact(trace_of(report)));
  if (!options.page.empty()) write_file(options.page, page_of(report));
  if (model.json) return print_json(report);

  constexpr size_t furthest_shown = 5;
  print_inputs(loaded.inputs);
  print_placement(loaded);
  print_steps(steps);
  if (steps.size() > 2 * furthest_shown) print_furthest_from_floor(steps, furthest_shown);
  fmt::print("medians of {} runs on {}\n", runs, describe(loaded.session));
  for (const std::string& file : {options.trace, options.page}) {
    if (!file.empty()) fmt::print("wrote {}\n", file);
  }
}

}  // namespace tercel::cli

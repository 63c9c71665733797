#include <cmath>
#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "files.hpp"
#include "format.hpp"
#include "stopwatch.hpp"

namespace tercel::cli {
namespace {

using Json = nlohmann::ordered_json;

struct Measurements {
  double first_run_ms = 0;
  std::vector<double> sorted_ms;
  int64_t peak_resident_bytes = 0;
  MemoryUse memory;
  std::vector<StepProfile> steps;

  // The time that this share of the runs did not exceed.
  double percentile_ms(double share) const {
    return sorted_ms[static_cast<size_t>(std::ceil(share * static_cast<double>(sorted_ms.size()))) - 1];
  }
};

// getrusage would not do: its peak carries over from the process that started this one.
int64_t peak_resident_bytes() {
  constexpr std::string_view key = "VmHWM:";
  const std::string status = read_file("/proc/self/status");
  const size_t at = status.find(key);
  if (at == std::string::npos) throw Error(ErrorKind::io, "/proc/self/status does not give the peak memory");
  return 1024 * std::stoll(status.substr(at + key.size()));
}

Measurements measure(Session& session, size_t runs) {
  constexpr double default_ms = 1000;
  constexpr size_t least_runs = 10;
  constexpr size_t most_runs = 100'000;
  constexpr size_t most_profiled_runs = 100;
  const auto timed_run = [&] {
    Stopwatch stopwatch;
    session.run();
    return stopwatch.lap();
  };
  Measurements result{.first_run_ms = timed_run()};
  std::vector<double>& times = result.sorted_ms;
  for (double total_ms = 0; times.size() < (runs > 0 ? runs : most_runs);) {
    total_ms += times.emplace_back(timed_run());
    if (runs == 0 && times.size() >= least_runs && total_ms >= default_ms) break;
  }
  std::ranges::sort(times);
  // Before the profile, which needs memory of its own to measure the machine.
  result.peak_resident_bytes = peak_resident_bytes();
  result.memory = session.memory_use();
  result.steps = session.profile(static_cast<int>(std::min(times.size(), most_profiled_runs)));
  return result;
}

Json to_json(const Dims& shape) { return std::vector(shape.begin(), shape.end()); }

void print_json(const std::string& path, const Loaded& loaded, const Measurements& measured) {
  Json inputs = Json::array();
  for (const BoundInput& input : loaded.inputs) {
    inputs.push_back({{"name", input.name},
                      {"type", name_of(input.type)},
                      {"shape", to_json(input.shape)},
                      {"source", input.source}});
  }
  Json steps = Json::array();
  for (const StepProfile& step : measured.steps) {
    steps.push_back({{"node", step.node},
                     {"kernel", step.kernel},
                     {"shape", to_json(step.shape)},
                     {"multiplies", step.multiplies},
                     {"bytes", step.bytes},
                     {"ms", 1e3 * step.seconds},
                     {"floor_ms", 1e3 * step.floor_seconds}});
  }
  const Json report = {{"model", path},
                       {"device", loaded.session.device_description()},
                       {"threads", loaded.session.threads()},
                       {"inputs", inputs},
                       {"load_ms", loaded.milliseconds},
                       {"first_run_ms", measured.first_run_ms},
                       {"runs", measured.sorted_ms.size()},
                       {"median_ms", measured.percentile_ms(0.5)},
                       {"p99_ms", measured.percentile_ms(0.99)},
                       {"peak_resident_bytes", measured.peak_resident_bytes},
                       {"arena_bytes", measured.memory.arena},
                       {"peak_live_bytes", measured.memory.peak_live},
                       {"scratch_bytes", measured.memory.scratch},
                       {"steps", steps}};
  // Names come from the model's file, and need not be UTF-8.
  fmt::print("{}\n", report.dump(2, ' ', false, Json::error_handler_t::replace));
}

void print_steps(const std::vector<StepProfile>& steps) {
  StepProfile total;
  size_t kernel_width = 6;
  for (const StepProfile& step : steps) {
    total.seconds += step.seconds;
    total.floor_seconds += step.floor_seconds;
    kernel_width = std::max(kernel_width, step.kernel.size());
  }
  fmt::print("\n{:>9} {:>9} {:>7}  {:{}}  {:18} node\n", "ms", "floor ms", "x floor", "kernel", kernel_width, "result");
  const auto times = [](const StepProfile& step) {
    const std::string ratio = step.floor_seconds > 0 ? fmt::format("{:.1f}", step.seconds / step.floor_seconds) : "-";
    return fmt::format("{:9.4f} {:9.4f} {:>7}", 1e3 * step.seconds, 1e3 * step.floor_seconds, ratio);
  };
  for (const StepProfile& step : steps) {
    fmt::print("{}  {:{}}  {:18} {}\n", times(step), step.kernel, kernel_width, describe(step.shape), step.node);
  }
  fmt::print("{}  total of {} steps\n\n", times(total), steps.size());
}

void print_text(const Loaded& loaded, const Measurements& measured) {
  const auto megabytes = [](int64_t bytes) { return static_cast<double>(bytes) / 1e6; };
  print_inputs(loaded.inputs);
  print_steps(measured.steps);
  fmt::print("device       {}\n", describe(loaded.session));
  fmt::print("load         {:.3f} ms\n", loaded.milliseconds);
  fmt::print("first run    {:.3f} ms\n", measured.first_run_ms);
  fmt::print("median       {:.3f} ms of {} runs\n", measured.percentile_ms(0.5), measured.sorted_ms.size());
  fmt::print("p99          {:.3f} ms\n", measured.percentile_ms(0.99));
  fmt::print("peak memory  {:.1f} MB resident\n", megabytes(measured.peak_resident_bytes));
  fmt::print("arena        {:.3f} MB for {:.3f} MB alive at once, and {:.3f} MB of scratch\n",
             megabytes(measured.memory.arena), megabytes(measured.memory.peak_live),
             megabytes(measured.memory.scratch));
}

}  // namespace

void bench(const ModelOptions& model, const BenchOptions& options) {
  Loaded loaded = load(model, WithoutFile::use_noise);
  const Measurements measured = measure(loaded.session, options.runs);
  if (options.json) {
    print_json(model.path, loaded, measured);
  } else {
    print_text(loaded, measured);
  }
}

}  // namespace tercel::cli

#include <cmath>

#include "commands.hpp"
#include "files.hpp"
#include "format.hpp"
#include "json.hpp"
#include "steps.hpp"
#include "stopwatch.hpp"

namespace tercel::cli {
namespace {

struct Measurements {
  double first_run_ms = 0;
  std::vector<double> sorted_ms;
  // With the inputs and the outputs in the host's memory, if the device has its own.
  std::optional<double> host_median_ms;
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

template <class Work>
double milliseconds_of(const Work& work) {
  Stopwatch stopwatch;
  work();
  return stopwatch.lap();
}

template <class Work>
std::vector<double> sorted_times(size_t runs, const Work& work) {
  constexpr double default_ms = 1000;
  constexpr size_t least_runs = 10;
  constexpr size_t most_runs = 100'000;
  std::vector<double> times;
  for (double total_ms = 0; times.size() < (runs > 0 ? runs : most_runs);) {
    total_ms += times.emplace_back(milliseconds_of(work));
    if (runs == 0 && times.size() >= least_runs && total_ms >= default_ms) break;
  }
  std::ranges::sort(times);
  return times;
}

Tensor like(const Tensor& tensor, Device device) {
  return {device, {.type = tensor.type(), .shape = tensor.shape(), .layout = tensor.desc().layout}};
}

double host_median_ms(Session& session, size_t runs) {
  std::vector<Tensor> outputs(session.model().outputs().size());
  const std::vector<double> times = sorted_times(runs, [&] {
    session.run();
    for (size_t index = 0; index < outputs.size(); ++index) {
      const Tensor& output = session.output(index);
      if (!outputs[index] || outputs[index].shape() != output.shape()) outputs[index] = like(output, Device::cpu());
      copy(output, outputs[index]);
    }
  });
  return times[times.size() / 2];
}

Measurements measure(Loaded& loaded, size_t runs) {
  constexpr size_t most_profiled_runs = 100;
  Session& session = loaded.session;
  const auto run = [&] { session.run(); };
  Measurements result{.first_run_ms = milliseconds_of(run)};
  if (!loaded.options.device.is_host()) {
    result.host_median_ms = host_median_ms(session, runs);
    for (size_t index = 0; index < loaded.inputs.size(); ++index) {
      const Tensor resident = like(loaded.inputs[index].tensor, loaded.options.device);
      copy(loaded.inputs[index].tensor, resident);
      session.bind_input(index, resident);
    }
  }
  result.sorted_ms = sorted_times(runs, run);
  // Before the profile, which needs memory of its own to measure the machine.
  result.peak_resident_bytes = peak_resident_bytes();
  result.memory = session.memory_use();
  result.steps = session.profile(static_cast<int>(std::min(result.sorted_ms.size(), most_profiled_runs)));
  return result;
}

Json report_of(const std::string& path, const Loaded& loaded, const Measurements& measured) {
  Json report = json_of(path, loaded);
  report.update({{"device_ms", loaded.device_milliseconds},
                 {"load_ms", loaded.milliseconds},
                 {"first_run_ms", measured.first_run_ms},
                 {"runs", measured.sorted_ms.size()},
                 {"median_ms", measured.percentile_ms(0.5)},
                 {"p99_ms", measured.percentile_ms(0.99)},
                 {"peak_resident_bytes", measured.peak_resident_bytes}});
  report.update(json_of(measured.memory));
  report["steps"] = json_of(measured.steps);
  if (measured.host_median_ms) report["host_median_ms"] = *measured.host_median_ms;
  return report;
}

void print_text(const Loaded& loaded, const Measurements& measured) {
  print_inputs(loaded.inputs);
  print_placement(loaded);
  print_steps(measured.steps);
  fmt::print("device       {}\n", describe(loaded.session));
  fmt::print("load         {:.3f} ms\n", loaded.milliseconds);
  fmt::print("first run    {:.3f} ms\n", measured.first_run_ms);
  fmt::print("median       {:.3f} ms of {} runs\n", measured.percentile_ms(0.5), measured.sorted_ms.size());
  fmt::print("p99          {:.3f} ms\n", measured.percentile_ms(0.99));
  if (measured.host_median_ms) fmt::print("with copies  {:.3f} ms from and to host memory\n", *measured.host_median_ms);
  fmt::print("peak memory  {:.1f} MB resident\n", static_cast<double>(measured.peak_resident_bytes) / 1e6);
  fmt::print("arena        {}\n", describe(measured.memory));
}

}  // namespace

void bench(const ModelOptions& model, const BenchOptions& options) {
  Loaded loaded = load(model, WithoutFile::use_noise);
  const Measurements measured = measure(loaded, options.runs);
  if (model.json) {
    print_json(report_of(model.path, loaded, measured));
  } else {
    print_text(loaded, measured);
  }
}

}  // namespace tercel::cli

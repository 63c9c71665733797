#include "backends/opencl/stopwatch.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace tercel::opencl {

double Stopwatch::seconds_of(Launch& launch, std::byte* const* blocks, int repeats, Launch* before) {
  if (!queue_) {
    queue_.reset(checked("create a queue", api().clCreateCommandQueue, context_.handle(), context_.properties().id,
                         CL_QUEUE_PROFILING_ENABLE));
  }
  context_.finish();
  if (before) before->enqueue(context_, nullptr, queue_.get());
  std::vector<OwnedEvent> events;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    cl_event event = nullptr;
    launch.enqueue(context_, blocks, queue_.get(), repeat == 0 || repeat + 1 == repeats ? &event : nullptr);
    events.emplace_back(event);
  }
  check(api().clFinish(queue_.get()), "finish its work");
  const auto nanoseconds = [&](const OwnedEvent& event, cl_profiling_info moment) {
    cl_ulong time = 0;
    return api().clGetEventProfilingInfo(event.get(), moment, sizeof time, &time, nullptr) == CL_SUCCESS ? time : 0;
  };
  const cl_ulong start = nanoseconds(events.front(), CL_PROFILING_COMMAND_START);
  const cl_ulong end = nanoseconds(events.back(), CL_PROFILING_COMMAND_END);
  return start > 0 && end > start ? static_cast<double>(end - start) * 1e-9 / repeats : 0;
}

double Stopwatch::seconds_in_a_row(Launch& launch, std::byte* const* blocks) {
  constexpr double long_seconds = 1e-3;
  const double alone = std::min(seconds_of(launch, blocks), seconds_of(launch, blocks));
  if (alone > long_seconds) return alone;
  const auto attempt = [&] { return seconds_of(launch, blocks, 8, &peaks().busy); };
  return std::min({attempt(), attempt(), attempt()});
}

// Each item reads and writes 16 bytes, and does 32 multiplies a round.
Stopwatch::Load Stopwatch::load(int64_t items, int64_t rounds) {
  const Operand floats{.layout = Strided::dense({4 * items}), .constant = allocate_on(&context_, 16 * items)};
  Compiled compiled = compile_kernels(context_, [&](int64_t group) {
    KernelSource source({context_, group, /*is_specialised=*/false}, {"peak"});
    source.set_width(4);
    source.cover(floats.layout.shape);
    source.number("rounds", rounds);
    source.output("y", floats, 4);
    return std::vector{source};
  });
  const auto attempt = [&] { return seconds_of(compiled.launches[0], nullptr); };
  const double seconds = std::min({attempt(), attempt(), attempt(), attempt()});
  return {std::move(compiled.launches[0]), seconds};
}

Stopwatch::Peaks& Stopwatch::peaks() {
  if (peaks_) return *peaks_;
  constexpr int64_t rounds = 256;
  // A simulator would need minutes to be filled.
  constexpr int64_t few = 256;
  const int64_t items = load(few, rounds).seconds > 5e-3 ? few : context_.properties().compute_units * 8192;
  Load busy = load(items, rounds);
  return peaks_.emplace(Peaks{std::move(busy.launch), busy.seconds / static_cast<double>(items * rounds * 32),
                              load(8 * items, 0).seconds / static_cast<double>(8 * items * 32), load(1, 0).seconds});
}

double Stopwatch::floor_seconds(const Work& work) {
  return std::max(static_cast<double>(work.multiplies) * peaks().seconds_per_multiply,
                  static_cast<double>(work.bytes) * peaks().seconds_per_byte);
}

}  // namespace tercel::opencl

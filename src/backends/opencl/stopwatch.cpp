#include "backends/opencl/stopwatch.hpp"

#include <algorithm>
#include <array>
#include <limits>

namespace tercel::opencl {

double Stopwatch::seconds_of(Launch& launch, std::byte* const* blocks) {
  if (!queue_) {
    queue_.reset(checked("create a queue", api().clCreateCommandQueue, context_.handle(), context_.properties().id,
                         CL_QUEUE_PROFILING_ENABLE));
  }
  context_.finish();
  cl_event event = nullptr;
  launch.enqueue(context_, blocks, queue_.get(), &event);
  const OwnedEvent owned(event);
  check(api().clFinish(queue_.get()), "finish its work");
  const auto nanoseconds = [&](cl_profiling_info moment) {
    cl_ulong time = 0;
    return api().clGetEventProfilingInfo(event, moment, sizeof time, &time, nullptr) == CL_SUCCESS ? time : 0;
  };
  const cl_ulong start = nanoseconds(CL_PROFILING_COMMAND_START);
  const cl_ulong end = nanoseconds(CL_PROFILING_COMMAND_END);
  return start > 0 && end > start ? static_cast<double>(end - start) * 1e-9 : 0;
}

// Each item reads and writes 16 bytes, and does 32 multiplies a round.
double Stopwatch::best_seconds(int64_t items, int64_t rounds) {
  const Operand floats{DType::float32, Strided::dense({4 * items})};
  const auto memory = allocate_on(&context_, 16 * items);
  const std::array blocks{memory.get()};
  Compiled compiled = compile_kernels(context_, [&](int64_t group) {
    KernelSource source({context_, group, /*is_specialised=*/false}, {"peak"});
    source.set_width(4);
    source.cover(floats.layout.shape);
    source.number("rounds", rounds);
    source.output("y", floats, 4);
    return std::vector{source};
  });
  double best = std::numeric_limits<double>::infinity();
  for (int attempt = 0; attempt < 4; ++attempt) best = std::min(best, seconds_of(compiled.launches[0], blocks.data()));
  return best;
}

double Stopwatch::floor_seconds(const Work& work) {
  if (!seconds_per_multiply_) {
    constexpr int64_t rounds = 256;
    const int64_t items = context_.properties().compute_units * 8192;
    seconds_per_byte_ = best_seconds(8 * items, 0) / static_cast<double>(8 * items * 32);
    seconds_per_multiply_ = best_seconds(items, rounds) / static_cast<double>(items * rounds * 32);
  }
  return std::max(static_cast<double>(work.multiplies) * *seconds_per_multiply_,
                  static_cast<double>(work.bytes) * seconds_per_byte_);
}

}  // namespace tercel::opencl

#pragma once

#include <optional>

#include "backends/opencl/launch.hpp"
#include "plan/backend.hpp"

namespace tercel::opencl {

// Times kernels by the device's own clock, on a queue that only a profile pays for.
class Stopwatch {
 public:
  explicit Stopwatch(Context& context) : context_(context) {}

  // Runs the launch after all earlier work, to its end. 0 if the driver does not tell.
  double seconds_of(Launch& launch, std::byte* const* blocks);
  // By the device's peak and bandwidth, which the first call measures.
  double floor_seconds(const Work& work);

 private:
  double best_seconds(int64_t items, int64_t rounds);

  Context& context_;
  OwnedQueue queue_;
  std::optional<double> seconds_per_multiply_;
  double seconds_per_byte_ = 0;
};

}  // namespace tercel::opencl

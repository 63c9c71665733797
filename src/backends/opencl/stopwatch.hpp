#pragma once

#include <optional>

#include "backends/opencl/launch.hpp"
#include "plan/backend.hpp"

namespace tercel::opencl {

// Times kernels by the device's own clock, on a queue that only a profile pays for. All give 0 if the driver does not
// tell.
class Stopwatch {
 public:
  explicit Stopwatch(Context& context) : context_(context) {}

  // Runs the launch after all earlier work, to its end. The time is the mean of the repeats, and leaves out `before`.
  double seconds_of(Launch& launch, std::byte* const* blocks, int repeats = 1, Launch* before = nullptr);
  // What each of several launches in a row takes, when the device need not wait for the host.
  double seconds_in_a_row(Launch& launch, std::byte* const* blocks);
  // By the device's peak and bandwidth, which the first call measures.
  double floor_seconds(const Work& work);
  // Of a launch that does nothing.
  double idle_seconds() { return peaks().idle_seconds; }

 private:
  // A launch of peak.cl, with its memory.
  struct Load {
    Launch launch;
    double seconds;
  };
  struct Peaks {
    Launch busy;
    double seconds_per_multiply;
    double seconds_per_byte;
    double idle_seconds;
  };

  Load load(int64_t items, int64_t rounds);
  Peaks& peaks();

  Context& context_;
  OwnedQueue queue_;
  std::optional<Peaks> peaks_;
};

}  // namespace tercel::opencl

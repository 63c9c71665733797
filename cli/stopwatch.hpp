#pragma once

#include <chrono>
#include <utility>

namespace tercel::cli {

class Stopwatch {
 public:
  // Milliseconds since the last lap, or since construction.
  double lap() {
    const auto now = std::chrono::steady_clock::now();
    return std::chrono::duration<double, std::milli>(now - std::exchange(start_, now)).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace tercel::cli

#include "backends/cpu/floor.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <utility>

#include "backends/cpu/panels.hpp"
#include "base/fork.hpp"
#include "base/memory.hpp"
#include "base/timing.hpp"

namespace tercel::cpu {
namespace {

template <class Work>
double best_seconds(const Work& work) {
  double best = std::numeric_limits<double>::infinity();
  for (int attempt = 0; attempt < 12; ++attempt) best = std::min(best, seconds_of(work));
  return best;
}

double seconds_per_multiply(const Kernels& kernels) {
  constexpr int64_t count = 50'000'000;
  return best_seconds([&] { kernels.multiply_at_peak(count); }) / count;
}

double seconds_per_byte(const Kernels& kernels, int64_t bytes) {
  const auto memory = allocate_pages(bytes);
  std::fill_n(memory.get(), bytes, std::byte{});
  const int64_t passes = std::max<int64_t>(1, (int64_t{8} << 20) / bytes);
  return best_seconds([&] {
           for (int64_t pass = 0; pass < passes; ++pass) {
             kernels.read_at_peak(reinterpret_cast<const float*>(memory.get()), bytes / int64_t{sizeof(float)});
           }
         }) /
         static_cast<double>(passes * bytes);
}

}  // namespace

double floor_seconds(const Kernels& kernels, bool uses_halves, int threads, const Work& work) {
  // By bytes read, or 0 for the multiplies.
  static LockedCache<std::map<std::pair<const Kernels*, int64_t>, double>> rates;
  const auto measured = rates.lock();
  const auto rate = [&](int64_t bytes) {
    double& known = (*measured)[{&kernels, bytes}];
    if (known == 0) known = bytes == 0 ? seconds_per_multiply(kernels) : seconds_per_byte(kernels, bytes);
    return known;
  };
  const uint64_t size_class = std::bit_floor(std::clamp<uint64_t>(work.bytes / threads, 1U << 15U, 1U << 27U));
  // The other instructions take several terms where the float one takes one, and at best as often.
  const auto per_slot = [](const auto& narrow) {
    return TermForm::of(narrow).speed() * (narrow.reading == Reading::tiles     ? 8
                                           : narrow.reading == Reading::squares ? 2
                                                                                : 1);
  };
  const int64_t slots = (work.multiplies - work.integer_multiplies) / (uses_halves ? per_slot(*kernels.halves) : 1) +
                        work.integer_multiplies / per_slot(*kernels.integers);
  return std::max(static_cast<double>(slots) * rate(0),
                  static_cast<double>(work.bytes) * rate(static_cast<int64_t>(size_class))) /
         threads;
}

}  // namespace tercel::cpu

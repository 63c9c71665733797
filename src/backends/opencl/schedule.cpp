#include "backends/opencl/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "backends/opencl/context.hpp"

namespace tercel::opencl {
namespace {

// In cycles of a compute unit, which is taken to run items in sets of 32.
double cost_of(const Product& product, const Schedule& schedule, int64_t units) {
  const auto real = [](int64_t x) { return static_cast<double>(x); };
  const int64_t groups =
      ceil_div(product.count * schedule.pixel_tiles(product) * schedule.output_tiles(product), units);
  const double sets = real(groups * ceil_div(schedule.group(), 32));
  const double steps = real(product.taps * ceil_div(product.depth, product.terms * schedule.parts));
  const double sums = real(schedule.pixels * schedule.vectors * product.width);
  const double loads = real(schedule.pixels + schedule.vectors * product.terms);
  const double issue = sets * (steps * std::max(sums * real(product.terms) / 4 + loads, 4 * loads) + 3 * sums + 20);
  const double traffic = real(groups * product.taps * product.depth) *
                         real(schedule.down * schedule.pixels + schedule.across * schedule.vectors * product.width) /
                         10;
  const double waiting = std::ceil(sets * (40 + 2 * sums) / 2048) * (steps * 200 + 800 + 10 * real(schedule.parts));
  return std::hypot(issue, traffic, waiting);
}

}  // namespace

Schedule choose_schedule(const Product& product, const Target& target) {
  using Tile = std::pair<int64_t, int64_t>;
  const int64_t unit = 4 / product.width;
  const std::vector<Tile> tiles =
      target.is_specialised ? std::vector<Tile>{{1, 1}, {2, unit}, {4, unit}, {8, unit}, {4, 2 * unit}, {8, 2 * unit}}
                            : std::vector<Tile>{{4, 1}};
  const int64_t least_group =
      target.is_specialised ? std::min<int64_t>(64, target.largest_group) : target.largest_group;
  Schedule best{};
  double least = std::numeric_limits<double>::infinity();
  for (const auto& [pixels, vectors] : tiles) {
    if (pixels * product.width * product.sum_bytes > local_bytes_per_item) continue;
    for (int64_t group = least_group; group <= target.largest_group; group *= 2) {
      for (int64_t parts = 1; parts <= group && parts / 2 * product.terms < std::max<int64_t>(product.depth, 1);
           parts *= 2) {
        for (int64_t across = 1; across * parts <= group; across *= 2) {
          const Schedule schedule{pixels, vectors, group / (across * parts), across, parts};
          const double cost = cost_of(product, schedule, target.context.properties().compute_units);
          if (cost < least) std::tie(least, best) = std::pair(cost, schedule);
        }
      }
    }
  }
  return best;
}

}  // namespace tercel::opencl

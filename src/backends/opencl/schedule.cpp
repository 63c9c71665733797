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
  const bool staged = schedule.chunk > 0;
  const double chunks = staged ? real(ceil_div(product.taps * product.depth, schedule.chunk)) : 0;
  const double steps = staged ? chunks * real(schedule.chunk / 4 / schedule.parts)
                              : real(product.taps * ceil_div(product.depth, product.terms * schedule.parts));
  const int64_t terms = staged ? 4 : product.terms;
  const double sums = real(schedule.pixels * schedule.vectors * product.width);
  const double loads = real(schedule.pixels + schedule.vectors * terms);
  const double issue =
      sets * (steps * std::max(sums * real(terms) / 4 + loads, (staged ? 2.5 : 5) * loads) + 3 * sums + 20);
  const double traffic = real(groups * product.taps * product.depth) *
                         real(schedule.down * schedule.pixels + schedule.across * schedule.vectors * product.width) / 8;
  const double waiting = std::ceil(sets * (60 + 2 * sums) / 2048) *
                         ((staged ? chunks * 500 : steps * 350) + 800 + 10 * real(schedule.parts));
  return std::hypot(issue, traffic, waiting);
}

// Whether dot_staged.cl can share out the fetching, and has the room.
bool can_stage(const Product& product, const Schedule& schedule, const Target& target) {
  constexpr int64_t most_fetches = 12;
  const int64_t group = schedule.group();
  const int64_t fetches =
      schedule.chunk * (schedule.down * schedule.pixels / product.terms + schedule.across * schedule.vectors) / group;
  return target.is_specialised && target.context.properties().has_fast_local_memory && product.width == 4 &&
         product.depth > 0 && schedule.chunk / product.terms <= group && schedule.across * schedule.vectors <= group &&
         schedule.across * schedule.down >= 4 && schedule.chunk >= 16 &&
         schedule.chunk / 2 < product.taps * product.depth && fetches <= most_fetches &&
         schedule.staged_vectors() * 4 * product.sum_bytes <= local_bytes_per_item * target.largest_group;
}

template <class Visit>
void for_each_schedule(const Product& product, const Target& target, const Visit& visit) {
  using Tile = std::pair<int64_t, int64_t>;
  const int64_t unit = 4 / product.width;
  const std::vector<Tile> tiles =
      target.is_specialised ? std::vector<Tile>{{1, 1}, {2, unit}, {4, unit}, {8, unit}, {4, 2 * unit}, {8, 2 * unit}}
                            : std::vector<Tile>{{4, 1}};
  const int64_t least_group =
      target.is_specialised ? std::min<int64_t>(64, target.largest_group) : target.largest_group;
  for (const auto& [pixels, vectors] : tiles) {
    if (pixels * product.width * product.sum_bytes > local_bytes_per_item) continue;
    for (int64_t group = least_group; group <= target.largest_group; group *= 2) {
      for (int64_t parts = 1; parts <= group; parts *= 2) {
        for (int64_t across = 1; across * parts <= group; across *= 2) {
          Schedule schedule{pixels, vectors, group / (across * parts), across, parts};
          if (parts == 1 || parts / 2 * product.terms < product.depth) visit(schedule);
          for (schedule.chunk = 4 * parts; schedule.chunk <= 32 * parts; schedule.chunk *= 2) {
            if (can_stage(product, schedule, target)) visit(schedule);
          }
        }
      }
    }
  }
}

}  // namespace

Schedule choose_schedule(const Product& product, const Target& target) {
  Schedule best{};
  double least = std::numeric_limits<double>::infinity();
  for_each_schedule(product, target, [&](const Schedule& schedule) {
    const double cost = cost_of(product, schedule, target.context.properties().compute_units);
    if (cost < least) std::tie(least, best) = std::pair(cost, schedule);
  });
  return best;
}

}  // namespace tercel::opencl

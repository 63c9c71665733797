#include "backends/opencl/schedule.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <mutex>
#include <tuple>

#include "backends/opencl/context.hpp"

namespace tercel::opencl {
namespace {

// What a schedule depends on, besides the product.
struct Machine {
  int64_t units;
  int64_t largest_group;
  bool has_fast_local_memory;
  bool may_split;
  auto operator<=>(const Machine&) const = default;
};

double real(int64_t x) { return static_cast<double>(x); }

// How many loads each item has under way while it works on a chunk.
double fetches_of(const Product& product, const Schedule& schedule) {
  return real(schedule.chunk * schedule.down * schedule.pixels / product.terms +
              schedule.chunk * schedule.across * schedule.vectors) /
         real(schedule.group());
}

// In cycles of a compute unit that runs items in sets of 32 and has 65,536 registers. The factors are a fit to 4,000
// timings of the layers of common networks on NVIDIA's Hopper.
double cost_of(const Product& product, const Schedule& schedule, const Machine& machine) {
  const bool is_staged = schedule.chunk > 0;
  const int64_t length = product.taps * product.depth;
  const int64_t terms = is_staged ? 4 : product.terms;
  const int64_t chunks = is_staged ? ceil_div(length, schedule.chunk) : 0;
  const int64_t steps = is_staged ? chunks * schedule.chunk / 4 / schedule.parts
                                  : product.taps * ceil_div(product.depth, terms * schedule.parts);
  const double sums = real(schedule.pixels * schedule.vectors * product.width);
  const double loads = real(schedule.pixels + schedule.vectors * terms);
  const double fetches = fetches_of(product, schedule);
  const double load_cycles = is_staged ? 2.2 : 5 + 3 / real(std::min<int64_t>(schedule.across, 8));
  const double set_cycles = real(steps) * (0.16 * sums * real(terms) + loads * load_cycles) +
                            2.7 * real(chunks) * fetches + sums * (schedule.parts > 1 ? 4.8 : 2.4);

  const double groups =
      real(ceil_div(product.count * schedule.pixel_tiles(product) * schedule.output_tiles(product), machine.units));
  const double registers = std::min(255.0, 20 + sums + 4 * (loads + fetches));
  const double waves = std::ceil(groups / std::floor(65536 / (registers * real(schedule.group()))));
  const double issuing = groups * real(ceil_div(schedule.group(), 32)) * set_cycles;
  const double reading =
      groups * real(length) * 0.027 *
      real(schedule.down * schedule.pixels + (schedule.across * schedule.vectors + 21) * product.width);
  const double waiting = waves * (real(is_staged ? 600 * chunks : 650 * steps) +
                                  real(11 * schedule.parts * schedule.vectors) + 4 * set_cycles);
  return std::hypot(issuing, reading, waiting);
}

// Whether dot_staged.cl can share out the fetching, and has the room.
bool can_stage(const Product& product, const Schedule& schedule, const Machine& machine) {
  return machine.has_fast_local_memory && product.width == 4 && schedule.chunk >= 16 &&
         schedule.chunk / 2 < product.taps * product.depth && schedule.across > 1 &&
         schedule.across * schedule.down >= 4 &&
         std::max(schedule.chunk / product.terms, schedule.across * schedule.vectors) <= schedule.group() &&
         fetches_of(product, schedule) <= 12 &&
         schedule.staged_vectors() * 4 * product.sum_bytes <= local_bytes_per_item * machine.largest_group;
}

class Cheapest {
 public:
  Cheapest(const Product& product, const Machine& machine) : product_(product), machine_(machine) {}

  void consider(const Schedule& schedule) {
    const double cost = cost_of(product_, schedule, machine_);
    if (cost < least_) std::tie(least_, best_) = std::tie(cost, schedule);
  }
  const Schedule& best() const { return best_; }

 private:
  const Product& product_;
  const Machine& machine_;
  double least_ = std::numeric_limits<double>::infinity();
  Schedule best_{};
};

Schedule search(const Product& product, const Machine& machine) {
  const int64_t four = 4 / product.width;
  const std::array<std::array<int64_t, 2>, 6> tiles{
      {{1, 1}, {2, four}, {4, four}, {8, four}, {4, 2 * four}, {8, 2 * four}}};
  Cheapest cheapest(product, machine);
  for (const auto& [pixels, vectors] : tiles) {
    if (pixels * product.width * product.sum_bytes > local_bytes_per_item) continue;
    for (int64_t group = std::min<int64_t>(64, machine.largest_group); group <= machine.largest_group; group *= 2) {
      for (int64_t parts = 1; parts <= (machine.may_split ? group : 1); parts *= 2) {
        for (int64_t across = 1; across * parts <= group; across *= 2) {
          Schedule schedule{pixels, vectors, group / (across * parts), across, parts};
          if (parts == 1 || parts / 2 * product.terms < product.depth) cheapest.consider(schedule);
          for (schedule.chunk = 4 * parts; schedule.chunk <= 32 * parts; schedule.chunk *= 2) {
            if (can_stage(product, schedule, machine)) cheapest.consider(schedule);
          }
        }
      }
    }
  }
  return cheapest.best();
}

// A decoder plans the same products again for each token.
Schedule remembered_search(const Product& product, const Machine& machine) {
  constexpr size_t most_remembered = 4096;
  static std::mutex mutex;
  static std::map<std::pair<Product, Machine>, Schedule> known;
  const std::scoped_lock lock(mutex);
  if (known.size() == most_remembered) known.clear();
  const auto [entry, is_new] = known.try_emplace({product, machine});
  if (is_new) entry->second = search(product, machine);
  return entry->second;
}

}  // namespace

Schedule choose_schedule(const Product& product, const Target& target) {
  const Properties& device = target.context.properties();
  // A CPU gains nothing by splitting, and PoCL 5 miscompiles a Dot that has barriers.
  const bool may_split = device.is_gpu || device.has_fast_local_memory;
  const Machine machine{device.compute_units, target.largest_group, device.has_fast_local_memory, may_split};
  Schedule best = remembered_search(product, machine);
  best.is_split = best.parts > 1;
  if (target.is_specialised) return best;
  Cheapest cheapest(product, machine);
  const int64_t tiles = machine.largest_group / best.parts;
  for (int64_t across = 1; across <= tiles; across *= 2)
    cheapest.consider({4, 1, tiles / across, across, best.parts, 0, may_split});
  return cheapest.best();
}

}  // namespace tercel::opencl

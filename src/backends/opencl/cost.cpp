// How long a Dot takes, in cycles of a compute unit that runs items in warps of 32 and has 65,536 registers. The
// factors are a fit to 5,000 timings of the layers of common networks on NVIDIA's Hopper.
#include <algorithm>
#include <cmath>

#include "backends/opencl/schedule.hpp"

namespace tercel::opencl {
namespace {

double real(int64_t x) { return static_cast<double>(x); }

// For a warp to compute one vector of the image.
double producing_cycles(const Product& product) { return real(2 + 11 * product.producer_taps); }

bool is_chained(int64_t groups, int64_t group, const Product& product, const Properties& device) {
  return device.has_ptx && group == product.largest_group && device.chains(groups);
}

// A launch takes the host longest, and between chains it also ends one.
double launch_cycles(bool is_chained, const Properties& device) {
  return is_chained ? 2600 : device.has_ptx ? 5200 : 9000;
}

// What a work-group needs.
struct Demands {
  double registers;
  double warp_cycles;
  double reading_cycles;
  double waiting_cycles;
  // How many vectors of the image each item computes.
  int64_t produced;
};

// For the work-groups of one unit. Each limit counts most where it is the largest.
double kernel_cycles(const Product& product, const Schedule& schedule, const Properties& device, const Demands& own) {
  const bool chained = is_chained(schedule.groups(product), schedule.group(), product, device);
  const double groups = real(ceil_div(schedule.groups(product), device.compute_units));
  const double resident = chained ? 1 : std::floor(65536 / (std::min(255.0, own.registers) * real(schedule.group())));
  const double issuing = groups * real(ceil_div(schedule.group(), 32)) * own.warp_cycles;
  const double waiting = 800 + own.waiting_cycles + real(43 * own.produced * product.producer_taps);
  return launch_cycles(chained, device) +
         std::hypot(issuing, groups * own.reading_cycles, std::ceil(groups / resident) * waiting);
}

Demands plain_demands(const Product& product, const Schedule& schedule) {
  const bool is_staged = schedule.chunk > 0;
  const int64_t length = product.taps * product.depth;
  const int64_t terms = is_staged ? 4 : product.terms;
  const int64_t chunks = is_staged ? ceil_div(length, schedule.chunk) : 0;
  const int64_t steps = is_staged ? chunks * schedule.chunk / 4 / schedule.parts
                                  : product.taps * ceil_div(product.depth, terms * schedule.parts);
  const int64_t tile_pixels = schedule.down * schedule.pixels;
  const int64_t produced =
      schedule.fuses * (is_staged ? chunks * ceil_div(schedule.chunk * tile_pixels, product.terms * schedule.group())
                                  : steps * schedule.pixels);
  const double sums = real(schedule.pixels * schedule.vectors * product.width);
  const double loads = real(schedule.pixels + schedule.vectors * terms);
  const double fetches = fetches_of(product, schedule);
  const double load_cycles = is_staged ? 1.9 : 4.2 + 6.6 / real(std::min<int64_t>(schedule.across, 8));
  const double warp_cycles = real(steps) * (0.19 * sums * real(terms) + loads * load_cycles) +
                             8.8 * real(chunks) * fetches + sums * (schedule.parts > 1 ? 2.3 : 4.5) +
                             real(produced) * producing_cycles(product);
  // Large weights have left the cache since the last run.
  const double latency = product.count * length * product.outputs > (1 << 18) ? 500 : 180;
  const double waits = is_staged ? real(chunks) * (latency + 17 * fetches) : real(steps) * latency;
  return {.registers = 20 + sums + 4 * (loads + fetches),
          .warp_cycles = warp_cycles,
          .reading_cycles =
              0.036 * real(length) * real(tile_pixels + (schedule.across * schedule.vectors + 19) * product.width),
          .waiting_cycles = waits + 6 * real(schedule.parts * schedule.vectors) + 3 * warp_cycles,
          .produced = produced};
}

Demands tensor_demands(const Product& product, const Schedule& schedule) {
  const int64_t length = product.taps * product.depth;
  const int64_t rounds = ceil_div(length, tensor_step * schedule.parts);
  const int64_t pieces = schedule.pixels * 8 / (schedule.fuses != 0 ? 4 : product.tensor_terms);
  const double slots = real(schedule.pixels * schedule.vectors);
  const double loading =
      real(pieces) * (9 + 1.5 * real(schedule.fuses) * producing_cycles(product)) + real(10 * schedule.vectors);
  const double warp_cycles = real(rounds) * std::hypot(3.5 * slots, loading) +
                             slots * ((schedule.parts > 1 ? 11 : 0) + 55 / real(schedule.parts));
  const double pixel_bytes = real(schedule.down * schedule.pixels * product.term_bytes) * (product.taps > 1 ? 1.6 : 1);
  return {.registers = real(tensor_registers(product, schedule)),
          .warp_cycles = warp_cycles,
          .reading_cycles = 0.014 * real(length) * (pixel_bytes + real(8 * schedule.across * schedule.vectors)),
          .waiting_cycles = real(230 * ceil_div(rounds, schedule.stages)) + 3.7 * warp_cycles,
          .produced = schedule.fuses * rounds * pieces};
}

// Of a kernel in which each item does a little.
double pass_cycles(int64_t items, double warp_cycles, const Product& product, const Properties& device) {
  const int64_t groups = ceil_div(items, product.largest_group);
  const bool chained = is_chained(groups, product.largest_group, product, device);
  return launch_cycles(chained, device) + real(850 * (chained ? ceil_div(groups, device.compute_units) : 1)) +
         real(ceil_div(items, 32 * device.compute_units)) * warp_cycles;
}

}  // namespace

double fetches_of(const Product& product, const Schedule& schedule) {
  return real(schedule.chunk * schedule.down * schedule.pixels / product.terms +
              schedule.chunk * schedule.across * schedule.vectors) /
         real(schedule.group());
}

int64_t tensor_registers(const Product& product, const Schedule& schedule) {
  const int64_t each_pixel = product.tensor_terms == 8 && schedule.fuses == 0 ? 4 : 8;
  return 24 + schedule.pixels * (3 + 4 * schedule.vectors) +
         schedule.stages * (schedule.pixels * each_pixel + 8 * schedule.vectors);
}

double cost_of(const Product& product, const Schedule& schedule, const Properties& device) {
  const Product inner = product.transformed(schedule.winograd);
  double cycles = kernel_cycles(inner, schedule, device,
                                schedule.stages > 0 ? tensor_demands(inner, schedule) : plain_demands(inner, schedule));
  if (product.producer_taps > 0 && schedule.fuses == 0)
    cycles += pass_cycles(product.count * product.pixels * product.depth / product.terms,
                          producing_cycles(product) + 27, product, device);
  if (schedule.winograd > 0) {
    for (const int64_t channels : {product.depth, product.outputs})
      cycles += pass_cycles(inner.pixels * channels, real(4 * inner.count), product, device);
    // The larger weights come from beyond the cache.
    cycles += real((inner.count - product.taps) * product.depth * product.outputs) / real(3 * device.compute_units);
  }
  return cycles;
}

}  // namespace tercel::opencl

#include "backends/opencl/schedule.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "backends/opencl/source.hpp"

namespace tercel::opencl {
namespace {

// Whether dot_staged.cl can share out the fetching, and has the room.
bool can_stage(const Product& product, const Schedule& schedule, const Properties& device) {
  return device.has_fast_local_memory && product.width == 4 && schedule.chunk >= 16 &&
         schedule.chunk / 2 < product.taps * product.depth && schedule.across > 1 &&
         schedule.across * schedule.down >= 4 &&
         std::max(schedule.chunk / product.terms, schedule.across * schedule.vectors) <= schedule.group() &&
         fetches_of(product, schedule) <= 12 &&
         schedule.staged_vectors() * 4 * product.sum_bytes <= local_bytes_per_item * product.largest_group;
}

void add_plain(std::vector<Schedule>& found, const Product& product, int64_t winograd, const Properties& device) {
  const int64_t four = 4 / product.width;
  const std::array<std::array<int64_t, 2>, 6> tiles{
      {{1, 1}, {2, four}, {4, four}, {8, four}, {4, 2 * four}, {8, 2 * four}}};
  for (const auto& [pixels, vectors] : tiles) {
    if (pixels * product.width * product.sum_bytes > local_bytes_per_item) continue;
    for (int64_t group = std::min<int64_t>(64, product.largest_group); group <= product.largest_group; group *= 2) {
      for (int64_t parts = 1; parts <= (device.likes_barriers ? group : 1); parts *= 2) {
        for (int64_t across = 1; across * parts <= group; across *= 2) {
          Schedule schedule{pixels, vectors, group / (across * parts), across, parts, 0, 0, winograd};
          if (parts == 1 || parts / 2 * product.terms < product.depth) found.push_back(schedule);
          for (schedule.chunk = 4 * parts; schedule.chunk <= 32 * parts; schedule.chunk *= 2) {
            if (can_stage(product, schedule, device)) found.push_back(schedule);
          }
        }
      }
    }
  }
}

// In each way that `warps` can lie down and across.
void add_tensor_shapes(std::vector<Schedule>& found, Schedule schedule, int64_t warps) {
  for (int64_t across = 1; across <= warps; across *= 2) {
    schedule.across = 4 * across;
    schedule.down = 8 * warps / across;
    found.push_back(schedule);
  }
}

void add_tensor(std::vector<Schedule>& found, const Product& product) {
  const int64_t steps = ceil_div(product.taps * product.depth, tensor_step);
  const int64_t warps = product.largest_group / 32;
  for (const int64_t pixels : {1, 2, 3, 4, 5, 7, 8}) {
    for (const int64_t vectors : {1, 2, 3, 4}) {
      for (int64_t parts = 1; parts <= warps && parts / 2 < steps; parts *= 2) {
        for (Schedule schedule{pixels, vectors, 0, 0, parts, 0, 1}; schedule.stages <= 4; ++schedule.stages) {
          if (schedule.stages <= ceil_div(steps, parts) && tensor_registers(product, schedule) <= 220)
            add_tensor_shapes(found, schedule, warps / parts);
        }
      }
    }
  }
}

}  // namespace

Product Product::transformed(int64_t tile) const {
  if (tile == 0) return *this;
  return {.count = (tile + 2) * (tile + 2),
          .pixels = pixels / (rows * columns) * ceil_div(rows, tile) * ceil_div(columns, tile),
          .outputs = outputs,
          .taps = 1,
          .depth = depth,
          .width = width,
          .terms = terms,
          .sum_bytes = 4,
          .term_bytes = 4,
          .largest_group = largest_group};
}

std::string Schedule::description(const Product& product) const {
  return text(winograd > 0 ? text(" winograd", winograd) : "", " tile ", pixels, 'x', vectors * product.width,
              " group ", down, 'x', across, 'x', parts, chunk > 0 ? text(" chunk ", chunk) : "",
              stages > 0 ? text(" tensor ", stages) : "");
}

std::vector<Schedule> candidates(const Product& product, const Properties& device) {
  std::vector<Schedule> found;
  add_plain(found, product, 0, device);
  if (product.tensor_terms > 0) add_tensor(found, product);
  for (size_t index = product.producer_taps > 0 ? found.size() : 0; index-- > 0;) {
    // Each pixel is a producer's whole kernel, which the compiler gets a copy of.
    Schedule fused = found[index];
    fused.fuses = 1;
    if (fused.pixels * product.producer_taps <= 50 || fused.chunk > 0) found.push_back(fused);
  }
  for (const int64_t tile : {2, 4}) {
    if (product.rows == 0) break;
    const Product inner = product.transformed(tile);
    const int64_t elements = inner.count * inner.pixels * (inner.depth + inner.outputs);
    if (4 * elements <= std::min(device.largest_allocation, int64_t{1} << 30U)) add_plain(found, inner, tile, device);
  }
  return found;
}

Schedule cheapest(const std::vector<Schedule>& schedules, const Product& product, const Properties& device) {
  std::vector<double> costs;
  costs.reserve(schedules.size());
  for (const Schedule& schedule : schedules) costs.push_back(cost_of(product, schedule, device));
  return schedules[std::ranges::min_element(costs) - costs.begin()];
}

std::vector<Schedule> ranked(const Product& product, const Properties& device) {
  std::vector<std::pair<double, Schedule>> costed;
  for (const Schedule& schedule : candidates(product, device))
    costed.emplace_back(cost_of(product, schedule, device), schedule);
  std::ranges::stable_sort(costed, {}, [](const auto& entry) { return entry.first; });
  std::vector<Schedule> firsts;
  std::vector<Schedule> others;
  std::set<std::array<int64_t, 3>> kinds;
  for (const auto& [cost, schedule] : costed) {
    const bool is_first =
        kinds.insert({schedule.stages > 0  ? 2
                      : schedule.chunk > 0 ? 1
                                           : 0,
                      schedule.winograd, schedule.fuses})
            .second;
    (is_first ? firsts : others).push_back(schedule);
  }
  firsts.insert(firsts.end(), others.begin(), others.end());
  return firsts;
}

Schedule for_any_size(const Schedule& schedule, const Product& product, const Properties& device) {
  std::vector<Schedule> shapes;
  const int64_t tiles = product.largest_group / schedule.parts;
  if (schedule.stages > 0) add_tensor_shapes(shapes, {4, 1, 0, 0, schedule.parts, 0, 2}, tiles / 32);
  for (int64_t across = 1; across <= tiles && schedule.stages == 0; across *= 2)
    shapes.push_back({4, 1, tiles / across, across, schedule.parts, 0, 0, schedule.winograd});
  return cheapest(shapes, product, device);
}

}  // namespace tercel::opencl

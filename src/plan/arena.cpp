#include "plan/arena.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/memory.hpp"

namespace tercel {
namespace {

constexpr int most_attempts = 48;

// Puts each block in turn at the lowest offset that is free for it.
ArenaLayout first_fit(const std::vector<size_t>& order, const std::vector<int64_t>& sizes,
                      const std::vector<std::vector<size_t>>& rivals) {
  ArenaLayout layout{std::vector<int64_t>(sizes.size(), -1)};
  std::vector<std::pair<int64_t, int64_t>> taken;
  for (const size_t block : order) {
    taken.clear();
    for (const size_t rival : rivals[block]) {
      if (layout.offsets[rival] >= 0) taken.emplace_back(layout.offsets[rival], layout.offsets[rival] + sizes[rival]);
    }
    std::sort(taken.begin(), taken.end());
    int64_t offset = 0;
    for (const auto& [begin, end] : taken) {
      if (begin - offset >= sizes[block]) break;
      offset = std::max(offset, end);
    }
    layout.offsets[block] = offset;
    layout.bytes = std::max(layout.bytes, checked_add(offset, sizes[block]));
  }
  return layout;
}

}  // namespace

ArenaLayout lay_out_arena(std::span<const Lifetime> blocks) {
  std::vector<int64_t> sizes;
  std::vector<std::vector<size_t>> rivals(blocks.size());
  std::vector<size_t> alive;
  int64_t peak_live = 0;
  for (size_t block = 0; block < blocks.size(); ++block) {
    sizes.push_back(checked_add(blocks[block].bytes, cache_line - 1) / cache_line * cache_line);
    std::erase_if(alive, [&](size_t other) { return blocks[other].last < blocks[block].first; });
    int64_t live = sizes[block];
    for (const size_t other : alive) {
      rivals[other].push_back(block);
      live = checked_add(live, sizes[other]);
    }
    rivals[block] = alive;
    alive.push_back(block);
    peak_live = std::max(peak_live, live);
  }

  // Largest first is nearly always best. Where it is not, the first block that sticks out gets an earlier turn.
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](size_t a, size_t b) { return std::pair(sizes[b], a) < std::pair(sizes[a], b); });
  ArenaLayout best;
  const int64_t good_enough = peak_live + peak_live / 32;
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    const ArenaLayout layout = first_fit(order, sizes, rivals);
    if (attempt == 0 || layout.bytes < best.bytes) best = layout;
    if (best.bytes <= good_enough) break;
    const auto late = std::find_if(order.begin(), order.end(),
                                   [&](size_t block) { return layout.offsets[block] + sizes[block] > good_enough; });
    std::rotate(order.begin(), late, late + 1);
  }
  best.peak_live = peak_live;
  return best;
}

}  // namespace tercel

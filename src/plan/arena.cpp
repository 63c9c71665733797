#include "plan/arena.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <queue>
#include <set>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/memory.hpp"

namespace tercel {
namespace {

constexpr int most_attempts = 48;
// On average, for each block. Trying orders takes time and memory for each pair of blocks that are in use together.
constexpr size_t most_rivals = 64;

// Calls `begin(block)` and `end(block)` in the order of time. It stops once the last has begun.
template <class Begin, class End>
void follow(std::span<const Lifetime> blocks, const Begin& begin, const End& end) {
  using Ending = std::pair<int, size_t>;
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> alive;
  for (size_t block = 0; block < blocks.size(); ++block) {
    for (; !alive.empty() && alive.top().first < blocks[block].first; alive.pop()) end(alive.top().second);
    begin(block);
    alive.emplace(blocks[block].last, block);
  }
}

// The free stretches of an endless arena.
class Gaps {
 public:
  Gaps() { add(0, std::numeric_limits<int64_t>::max()); }

  // From the smallest that will do.
  int64_t take(int64_t bytes) {
    checked_add(by_offset_.rbegin()->first, bytes + 1);  // so that the last gap stays
    const auto [size, offset] = *by_size_.lower_bound({bytes, 0});
    remove(offset, size);
    if (size > bytes) add(offset + bytes, size - bytes);
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    if (bytes == 0) return;
    if (const auto next = by_offset_.find(offset + bytes); next != by_offset_.end())
      bytes += remove(next->first, next->second);
    if (const auto next = by_offset_.lower_bound(offset); next != by_offset_.begin()) {
      const auto [start, size] = *std::prev(next);
      if (start + size == offset) return add(start, remove(start, size) + bytes);
    }
    add(offset, bytes);
  }

 private:
  void add(int64_t offset, int64_t size) {
    by_offset_.emplace(offset, size);
    by_size_.emplace(size, offset);
  }
  // Gives `size`.
  int64_t remove(int64_t offset, int64_t size) {
    by_offset_.erase(offset);
    by_size_.erase({size, offset});
    return size;
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
};

// As an allocator would, which does not know the future.
ArenaLayout in_order_of_time(std::span<const Lifetime> blocks, const std::vector<int64_t>& sizes) {
  ArenaLayout layout;
  Gaps gaps;
  const auto begin = [&](size_t block) {
    layout.bytes = std::max(layout.bytes, layout.offsets.emplace_back(gaps.take(sizes[block])) + sizes[block]);
  };
  follow(blocks, begin, [&](size_t block) { gaps.give_back(layout.offsets[block], sizes[block]); });
  return layout;
}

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

ArenaLayout in_best_order(std::span<const Lifetime> blocks, const std::vector<int64_t>& sizes, int64_t peak_live) {
  std::vector<std::vector<size_t>> rivals(blocks.size());
  std::vector<size_t> alive;
  const auto begin = [&](size_t block) {
    for (const size_t other : alive) rivals[other].push_back(block);
    rivals[block] = alive;
    alive.push_back(block);
  };
  follow(blocks, begin, [&](size_t block) { std::erase(alive, block); });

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
  return best;
}

}  // namespace

ArenaLayout lay_out_arena(std::span<const Lifetime> blocks) {
  std::vector<int64_t> sizes;
  int64_t live = 0;
  int64_t peak_live = 0;
  size_t alive = 0;
  size_t pairs = 0;
  const auto begin = [&](size_t block) {
    sizes.push_back(checked_add(blocks[block].bytes, cache_line - 1) / cache_line * cache_line);
    live = checked_add(live, sizes[block]);
    peak_live = std::max(peak_live, live);
    pairs += alive++;
  };
  follow(blocks, begin, [&](size_t block) { live -= sizes[block], --alive; });
  ArenaLayout layout =
      pairs <= most_rivals * blocks.size() ? in_best_order(blocks, sizes, peak_live) : in_order_of_time(blocks, sizes);
  layout.peak_live = peak_live;
  return layout;
}

}  // namespace tercel

#include "backends/cpu/context.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/cpu/tape.hpp"
#include "base/arithmetic.hpp"

namespace tercel::cpu {

Range part_of(Range range, int64_t index, int64_t count, int64_t granule) {
  const int64_t units = ceil_div(range.size(), granule);
  const auto boundary = [&](int64_t i) { return std::min(range.end, range.begin + units * i / count * granule); };
  return {boundary(index), boundary(index + 1)};
}

std::shared_ptr<std::byte> WeightPages::allocate(int64_t bytes) {
  bytes = round_up(bytes, cache_line);
  is_in_use_ = true;
  if (bytes > left_ || !next_) {
    left_ = std::max(bytes, expected_bytes_);  // pages that stay untouched cost nothing
    const bool is_small = left_ < (left_ == bytes ? 4 : 1) * huge_page;
    next_ = is_small ? allocate_bytes(left_) : allocate_pages(left_);
  }
  std::shared_ptr<std::byte> block = next_;
  next_ = {block, block.get() + bytes};
  left_ -= bytes;
  std::memset(block.get(), 0, bytes);
  return block;
}

void WeightPages::end_layer() {
  if (!std::exchange(is_in_use_, false) && !next_) expected_bytes_ = 0;
}

Step Context::step_for(NodeId id) const {
  return {.output = id,
          .reads = node(id).inputs,
          .work = {.bytes = compulsory_bytes(placed.graph, id)},
          .description = std::string(node(id).primitive_name())};
}

Step Context::shortened(Step step, double cycles, int64_t tasks) const {
  constexpr double longest_cycles = 40000;
  if (tasks == 1 && cycles < longest_cycles) Tape::shorten(step, placed, made_up_blocks);
  return step;
}

int64_t Context::task_count(double cycles, int64_t parts) const {
  // A few tasks a thread let a fast thread help a slow one, where they are long enough to be worth taking.
  constexpr double spare_task_cycles = 60000;
  constexpr double most_tasks_a_thread = 4;
  // The more threads there are, the less of a step's input is in the caller's own cache, and the sooner sharing pays.
  // The same goes for a small step among large ones.
  const double least_cycles = barrier_cycles * std::max((value_bytes > cache_bytes ? 1.4 : 4.0) / threads, 0.5);
  const int64_t useful = std::min(static_cast<int64_t>(std::min<double>(cycles / least_cycles, threads)), parts);
  if (useful <= 1) return 1;
  const auto each = static_cast<int64_t>(std::clamp(cycles / spare_task_cycles / threads, 1.0, most_tasks_a_thread));
  return useful * std::min(each, parts / useful);
}

}  // namespace tercel::cpu

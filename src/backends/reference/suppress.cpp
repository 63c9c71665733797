// Non-maximum suppression. Few boxes are ever looked at, so the scores are not sorted: each pass finds the next best
// few.
#include <algorithm>
#include <array>
#include <limits>

#include "backends/reference/compute.hpp"
#include "graph/boxes.hpp"

namespace tercel::reference {
namespace {

struct Candidate {
  float score;
  int64_t position;

  // Whether this one is taken earlier.
  bool operator<(const Candidate& other) const {
    return score > other.score || (score == other.score && position < other.position);
  }
};

// Fills the start of `room` with the candidates that follow `last`, in order.
std::span<Candidate> next_best(std::span<const float> scores, float least, Candidate last, std::span<Candidate> room) {
  auto end = room.begin();
  Candidate worst{least, std::ssize(scores)};
  for (int64_t position = 0; position < std::ssize(scores); ++position) {
    const Candidate candidate{scores[position], position};
    if (!(candidate < worst && last < candidate)) continue;
    if (end == room.end()) std::pop_heap(room.begin(), end--);
    *end++ = candidate;
    std::push_heap(room.begin(), end);
    if (end == room.end()) worst = room.front();
  }
  std::sort_heap(room.begin(), end);
  return {room.begin(), end};
}

}  // namespace

void compute(const Suppress& rule, Inputs in, const Array& out) {
  const int64_t count = in[0].shape()[1];
  const std::span<const float> scores(in[1].origin<float>(), in[1].shape().count());
  const std::span<int64_t> result(out.origin<int64_t>(), out.shape().count());
  std::ranges::fill(result, -1);
  const size_t most = std::min<size_t>(result.size(), in[1].shape()[0] * std::min(rule.most_per_class, count));
  size_t taken = 0;
  const auto is_passed_over = [&](int64_t position) {
    int64_t in_class = 0;
    for (const int64_t other : result.first(taken)) {
      if (other / count != position / count) continue;
      if (intersection_over_union(in[0], other % count, position % count) > rule.overlap) return true;
      ++in_class;
    }
    return in_class >= rule.most_per_class;
  };
  std::array<Candidate, 64> room{};
  Candidate last{std::numeric_limits<float>::infinity(), -1};
  for (bool more = true; more && taken < most; last = room.back()) {
    const std::span<Candidate> best = next_best(scores, rule.least_score, last, room);
    for (const Candidate& candidate : best) {
      if (taken < most && !is_passed_over(candidate.position)) result[taken++] = candidate.position;
    }
    more = best.size() == room.size();
  }
}

}  // namespace tercel::reference

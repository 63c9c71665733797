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

// Fills up to half of `room` with the candidates that follow `last`, in order.
std::span<Candidate> next_best(std::span<const float> scores, float least, Candidate last, std::span<Candidate> room) {
  auto end = room.begin();
  Candidate worst{least, std::ssize(scores)};
  const auto keep_better_half = [&] {
    const auto middle = room.begin() + std::ssize(room) / 2;
    if (end < middle) return;
    std::nth_element(room.begin(), middle - 1, end);
    worst = middle[-1];
    end = middle;
  };
  for (int64_t position = 0; position < std::ssize(scores); ++position) {
    const Candidate candidate{scores[position], position};
    if (!(candidate < worst && last < candidate)) continue;
    *end++ = candidate;
    if (end == room.end()) keep_better_half();
  }
  keep_better_half();
  std::sort(room.begin(), end);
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
    const int64_t box = position % count;
    for (const int64_t earlier : result.first(taken)) {
      const int64_t other = earlier - (position - box);
      if (other < 0 || other >= count) continue;
      if (intersection_over_union(in[0], other, box) > rule.overlap) return true;
      ++in_class;
    }
    return in_class >= rule.most_per_class;
  };
  std::array<Candidate, 384> room;
  Candidate last{std::numeric_limits<float>::infinity(), -1};
  for (bool more = true; more && taken < most;) {
    const std::span<Candidate> best = next_best(scores, rule.least_score, last, room);
    for (const Candidate& candidate : best) {
      if (taken < most && !is_passed_over(candidate.position)) result[taken++] = candidate.position;
    }
    more = best.size() == room.size() / 2;
    if (more) last = best.back();
  }
}

}  // namespace tercel::reference

// Non-maximum suppression within one class.
#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <vector>

#include "base/budget.hpp"
#include "graph/boxes.hpp"
#include "import/host.hpp"
#include "import/numbers.hpp"
#include "import/rearrange.hpp"
#include "import/tflite/dynamic_range.hpp"

namespace tercel::tflite {
namespace {

// The next float towards `end` that does not count as zero.
float next_float(float number, float end) {
  const float next = std::nextafter(number, end);
  return std::abs(next) < FLT_MIN ? std::copysign(FLT_MIN, end) : next;
}

// Each box that is taken lowers the scores of those that it overlaps. From (boxes, scores), as for Suppress, to
// (indices or -1, their scores or 0).
struct SoftSuppression {
  float overlap;
  float least_score;
  float sigma;

  void operator()(std::span<const Array> in, std::span<const Array> out) const {
    std::vector<float> scores(in[1].origin<float>(), in[1].origin<float>() + in[1].shape().count());
    for (float& score : scores) score = score > least_score ? score : -INFINITY;
    for (int64_t taken = 0; taken < out[0].shape()[0]; ++taken) {
      const int64_t best = std::ranges::max_element(scores) - scores.begin();
      const bool is_found = !scores.empty() && scores[best] > least_score;
      out[0].origin<int64_t>()[taken] = is_found ? best : -1;
      out[1].origin<float>()[taken] = is_found ? scores[best] : 0;
      if (!is_found) scores.clear();
      for (int64_t box = 0; box < std::ssize(scores); ++box) {
        const float shared = intersection_over_union(in[0], best, box);
        const float lowered = scores[box] * std::exp(-0.5F / sigma * shared * shared);
        scores[box] = box != best && shared < overlap && lowered > least_score ? lowered : -INFINITY;
      }
    }
  }
};

// The inputs are boxes, scores, the most to take, the overlap that suppresses, the score to exceed, and perhaps sigma.
// The outputs are indices, with sigma their scores, and their number. The lists are filled up with zeros.
template <bool has_sigma>
Lowering suppression(Node& node) {
  node.expect_outputs(has_sigma ? 3 : 2);
  return [](const Inputs& in) {
    if (in[1].rank() != 1 || in[0].shape() != Dims{in[1].size(0), 4}) {
      invalid_model("the boxes ", in[0].shape(), " do not fit the scores ", in[1].shape());
    }
    const auto real = [&](size_t index) { return static_cast<float>(read_reals(in[index], 1)[0]); };
    const int64_t limit = read_integer(in[2]);
    const SoftSuppression rule{real(3), real(4), has_sigma ? real(5) : 0};
    if (limit < 0 || rule.sigma < 0) invalid_model("the most to take, or sigma, is negative");
    const std::vector<Value> corners = split_evenly(flipped(cast(in[0], DType::float32)), 0, 2);
    const Value boxes = concat(std::array{min(corners[0], corners[1]), max(corners[0], corners[1])}, 0);
    const Value scores = cast(in[1], DType::float32);
    std::vector<Value> results;
    if (rule.sigma > 0) {
      expect_within(&Limits::step,
                    static_cast<double>(scores.count()) * static_cast<double>(std::min(limit, scores.count())),
                    "comparisons of boxes");
      results =
          on_host(in.builder, std::array{boxes, scores}, {{DType::int64, {limit}}, {DType::float32, {limit}}}, rule);
    } else {
      const Suppress hard{next_float(rule.overlap, -INFINITY), next_float(rule.least_score, INFINITY), limit};
      const Value taken = suppress(boxes, unsqueeze(scores, {0}), hard, limit);
      results = {taken, gather(pad(scores, {0}, {1}, 0.0), taken, 0)};
    }
    results.resize(has_sigma ? 2 : 1);
    results.push_back(squeeze(reduce(cast(less_equal(0.0, results[0]), DType::int32), Reduction::sum, {0}), {0}));
    results[0] = cast(max(results[0], 0.0), DType::int32);
    return results;
  };
}

}  // namespace

Operators suppression_operators() {
  return {
      {"NON_MAX_SUPPRESSION_V4", 5, 5, suppression<false>},
      {"NON_MAX_SUPPRESSION_V5", 6, 6, suppression<true>},
  };
}

}  // namespace tercel::tflite

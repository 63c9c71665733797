// Operators that rank elements, or choose among them.
#include <array>
#include <cmath>

#include "import/formulas.hpp"
#include "import/halves.hpp"
#include "import/indexing.hpp"
#include "import/numbers.hpp"
#include "import/onnx/node.hpp"
#include "import/rearrange.hpp"

namespace tercel::onnx {
namespace {

Value true_positions(Value list) { return flat(non_zero(flat(list))); }

// Without the attribute, it works on all the elements as one list.
auto read_optional_axis(Node& node) {
  return [has_axis = node.has("axis"), axis = node.integer("axis", 0)](Value x) {
    return std::pair(has_axis ? x : flat(x), axis);
  };
}

Lowering top_k(Node& node) {
  node.without_effect({"sorted"});  // they always are
  if (node.output_count() > 2) invalid_model("expected at most 2 outputs");
  return [count = node.argument("k", 10, 1), axis = node.integer("axis", -1),
          largest = node.flag("largest", true)](const Inputs& in) {
    const Value positions = sorted_positions(in[0], axis, read_integer(count(in)), largest);
    return std::vector{gather_elements(in[0], positions, axis), positions};
  };
}

Lowering read_unique(Node& node) {
  if (node.output_count() > 4) invalid_model("expected at most 4 outputs");
  return [operand = read_optional_axis(node), is_sorted = node.flag("sorted", true)](const Inputs& in) {
    const auto [x, axis] = operand(in[0]);
    const auto [firsts, numbers, counts] = unique(x, axis, is_sorted);
    return std::vector{gather(x, firsts, axis), firsts, numbers, counts};
  };
}

Lowering compress(Node& node) {
  return [operand = read_optional_axis(node)](const Inputs& in) {
    const auto [x, axis] = operand(in[0]);
    return gather(x, true_positions(in[1]), axis);
  };
}

// From [count, 4] to the least corner and then the greatest, as [4, count].
Value corners_of(Value boxes, bool is_centred) {
  const std::vector<Value> halves = split_evenly(transpose(boxes, {1, 0}), 0, 2);
  if (is_centred) return concat(std::array{halves[0] - halves[1] * 0.5, halves[0] + halves[1] * 0.5}, 0);
  return concat(std::array{min(halves[0], halves[1]), max(halves[0], halves[1])}, 0);
}

Lowering non_maximum_suppression(Node& node) {
  return [is_centred = node.flag("center_point_box")](const Inputs& in) {
    const Value scores = in[1];
    if (scores.rank() != 3 || in[0].shape() != Dims{scores.size(0), scores.size(2), 4}) {
      invalid_model("the boxes ", in[0].shape(), " do not fit the scores ", scores.shape());
    }
    const int64_t classes = scores.size(1);
    const int64_t count = scores.size(2);
    const auto real = [&](size_t index) { return static_cast<float>(read_reals(in[index], 1)[0]); };
    const Suppress rule{in[3] ? real(3) : 0, in[4] ? std::nextafter(real(4), INFINITY) : -INFINITY,
                        in[2] ? std::clamp<int64_t>(read_integer(in[2]), 0, count) : 0};
    if (scores.count() == 0) return zeros(in.builder, {0, 3}, DType::int64);
    // Each class goes alone, which keeps the boxes that are compared few.
    constexpr int64_t most_lists = 1 << 14;
    if (scores.size(0) * classes > most_lists) unsupported("the batch has more than ", most_lists, " classes in all");
    std::vector<Value> lists;
    for (int64_t entry = 0; entry < scores.size(0); ++entry) {
      const Value boxes = corners_of(reshape(slice(in[0], 0, entry, 1), {count, 4}), is_centred);
      for (int64_t i = 0; i < classes; ++i) {
        lists.push_back(
            suppress(boxes, slice(flatten(scores, 2), 0, entry * classes + i, 1), rule, rule.most_per_class));
      }
    }
    const Value taken = reshape(concat(lists, 0), {scores.size(0), classes, rule.most_per_class});
    const Value places = non_zero(less_equal(0.0, taken));
    return concat(std::array{slice(places, 1, 0, 2), unsqueeze(gather_nd(taken, places), {1})}, 1);
  };
}

}  // namespace

Operators order_operators() {
  return {
      {"Compress", 2, 2, compress},
      in_float32<Node>({"NonMaxSuppression", 2, 5, non_maximum_suppression}),
      in_float32<Node>({"TopK", 1, 2, top_k}),
      in_float32<Node>({"Unique", 1, 1, read_unique}),
  };
}

}  // namespace tercel::onnx

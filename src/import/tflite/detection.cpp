// The end of an SSD detector: from box encodings, class scores and anchors to the best boxes.
#include <algorithm>
#include <array>
#include <limits>

#include "import/formulas.hpp"
#include "import/numbers.hpp"
#include "import/rearrange.hpp"
#include "import/tflite/custom_options.hpp"
#include "import/tflite/node.hpp"

namespace tercel::tflite {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// The anchor of each detection, as [detections], and its classes and their scores, as [detections, classes of each].
// An anchor below 0 stands for no detection.
struct Detections {
  Value anchors;
  Value classes;
  Value scores;
};

class PostProcess {
 public:
  explicit PostProcess(Node& node) : codings_(node.codings()) {
    if (node.output_count() != 4) invalid_model("expected 4 outputs");
    CustomOptions options(node.custom_options());
    const auto count = [&](const char* name, std::optional<double> otherwise = {}) {
      return static_cast<int64_t>(options.take(name, 1, 1 << 20, otherwise));
    };
    classes_ = count("num_classes");
    most_ = count("max_detections");
    classes_of_each_ = count("max_classes_per_detection");
    is_regular_ = options.take("use_regular_nms", 0, 1, 0) != 0;
    const auto per_class =
        static_cast<int64_t>(options.take("detections_per_class", is_regular_ ? 1 : 0, INT32_MAX, 100));
    rule_ = {static_cast<float>(options.take("nms_iou_threshold", 0, 1)),
             static_cast<float>(options.take("nms_score_threshold", -infinity, infinity)),
             is_regular_ ? per_class : most_};
    const std::array names{"y_scale", "x_scale", "h_scale", "w_scale"};
    std::ranges::transform(names, divisors_.begin(), [&](const char* name) {
      return options.take(name, std::numeric_limits<float>::min(), std::numeric_limits<float>::max());
    });
    options.finish();
  }

  std::vector<Value> operator()(const Inputs& in) const {
    check_shapes(in);
    const Value boxes = decoded_boxes(in);
    Quantized scores = codings_.input(in, 1);
    if (!codings_.inputs[1].is_per_tensor()) scores = {dequantize(scores)};
    scores.integers = squeeze(scores.integers, {0});
    const Detections found = is_regular_ ? class_by_class(boxes, scores) : by_best_class(boxes, scores);
    const Value is_found = less_equal(0.0, found.anchors);
    const int64_t given = found.classes.size(1);
    // The outputs have room for every class of every detection, and hold 0 where there is none.
    const int64_t spare = classes_of_each_ - given;
    const Dims room = is_regular_ ? Dims{most_ * spare, 0, 0} : Dims{0, spare, 0};
    const auto output = [&](Value x, const Dims& shape) {
      x = select(extend_rank(is_found, 3), cast(extend_rank(x, 3), DType::float32), 0.0);
      return reshape(pad(broadcast(x, {most_, given, x.size(2)}), {0, 0, 0}, room, 0.0), shape);
    };
    const Value picked = unsqueeze(transpose(gather(boxes, found.anchors, 1), {1, 0}), {1});
    return {output(picked, {1, -1, 4}), output(found.classes, {1, -1}), output(found.scores, {1, -1}),
            reduce(cast(is_found, DType::float32), Reduction::sum, {0})};
  }

 private:
  void check_shapes(const Inputs& in) const {
    const int64_t count = in[2].size(0);
    const auto has_rows = [&](Value x) { return x.rank() == 3 && x.shape().slice(0, 2) == Dims{1, count}; };
    if (count == 0 || in[2].shape() != Dims{count, 4} || !has_rows(in[0]) || in[0].size(2) < 4 || !has_rows(in[1]) ||
        (in[1].size(2) != classes_ && in[1].size(2) != classes_ + 1)) {
      invalid_model("the boxes ", in[0].shape(), " and the scores ", in[1].shape(), " do not fit the anchors ",
                    in[2].shape(), " and ", classes_, " classes");
    }
  }

  // [4, anchors]. Encodings and anchors are the row and the column of a centre, a height and a width.
  Value decoded_boxes(const Inputs& in) const {
    const auto column = [&](size_t input, int64_t index) {
      return reshape(real_value(rearranged(codings_.input(in, input),
                                           [&](Value x) { return x.size(-1) == 1 ? x : slice(x, -1, index, 1); })),
                     {1, -1});
    };
    std::array<Value, 4> edges;
    for (int axis = 0; axis < 2; ++axis) {
      const Value anchor_size = column(2, axis + 2);
      const Value centre = column(0, axis) / divisors_[axis] * anchor_size + column(2, axis);
      const Value half_size = exp(column(0, axis + 2) / divisors_[axis + 2]) * (anchor_size * 0.5);
      edges[axis] = centre - half_size;
      edges[axis + 2] = centre + half_size;
    }
    return concat(edges, 0);
  }

  // A first column of scores beyond the number of classes is the background's.
  Value without_background(Value scores) const { return slice(scores, 1, scores.size(1) - classes_, classes_); }

  // A box hides only those of its own class, and may be found for several.
  Detections class_by_class(Value boxes, const Quantized& scores) const {
    const Value by_class = transpose(without_background(real_value(scores)), {1, 0});
    const Value positions = suppress(boxes, by_class, rule_, most_);
    const auto anchors = static_cast<double>(boxes.size(1));
    const Value column = unsqueeze(positions, {1});
    return {select(less(positions, 0.0), positions, apply(Op::remainder, positions, anchors)), column / anchors,
            gather(reshape(by_class, {-1}), column, 0)};
  }

  // Boxes compete with their best scores. Classes are then ranked for the winners alone.
  Detections by_best_class(Value boxes, const Quantized& scores) const {
    const Value best = real_value({reduce(without_background(scores.integers), Reduction::max, {1}), scores.grid});
    const Value anchors = suppress(boxes, reshape(best, {1, -1}), rule_, most_);
    Value rest = without_background(real_value({gather(scores.integers, anchors, 0), scores.grid}));
    Builder& builder = boxes.builder();
    const auto number = [&](int64_t n) { return list_of(builder, {n}, DType::int64); };
    const Value all_classes = range(number(0), number(classes_), number(1), DType::float64);
    std::vector<Value> classes;
    std::vector<Value> class_scores;
    for (int64_t rank = 0; rank < std::min(classes_of_each_, classes_); ++rank) {
      classes.push_back(arg_extreme(rest, 1, true));
      class_scores.push_back(reduce(rest, Reduction::max, {1}));
      rest = select(equal(classes.back(), all_classes), -infinity, rest);
    }
    return {anchors, concat(classes, 1), concat(class_scores, 1)};
  }

  Codings codings_;
  int64_t classes_;
  int64_t most_;
  int64_t classes_of_each_;
  bool is_regular_;
  Suppress rule_;
  std::array<double, 4> divisors_{};
};

}  // namespace

Operators detection_operators() {
  return {{"custom TFLite_Detection_PostProcess", 3, 3, [](Node& node) -> Lowering { return PostProcess(node); }}};
}

}  // namespace tercel::tflite

// Scores are [batch, classes, further axes...], and labels lack the classes.
#include <optional>

#include "import/formulas.hpp"
#include "import/halves.hpp"
#include "import/indexing.hpp"
#include "import/onnx/node.hpp"
#include "import/rearrange.hpp"

namespace tercel::onnx {
namespace {

class Loss {
 public:
  explicit Loss(Node& node)
      : ignores_(node.has("ignore_index")),
        ignored_(node.integer("ignore_index", 0)),
        reduction_(node.choice<std::optional<Reduction>>(
            "reduction", {{"mean", Reduction::mean}, {"sum", Reduction::sum}, {"none", std::nullopt}})) {}

  // `weights` has one for each class, or is none.
  Value operator()(Value log_chances, Value labels, Value weights) const {
    Builder& builder = labels.builder();
    const Value counts =
        ignores_ ? logical_not(equal(labels, static_cast<double>(ignored_))) : builder.scalar(1, DType::boolean);
    labels = select(counts, labels, 0.0);
    const Value weight =
        weights ? gather(weights, labels, 0) : broadcast(builder.scalar(1, log_chances.type()), labels.shape());
    const Value losses =
        select(counts, -squeeze(gather_elements(log_chances, unsqueeze(labels, {1}), 1), {1}) * weight, 0.0);
    if (!reduction_) return losses;
    const auto total = [](Value x) { return reshape(reduce(x, Reduction::sum, axes_between(0, x.rank())), {}); };
    return reduction_ == Reduction::sum ? total(losses) : total(losses) / total(select(counts, weight, 0.0));
  }

 private:
  bool ignores_;
  int64_t ignored_;
  std::optional<Reduction> reduction_;
};

Lowering negative_log_likelihood(Node& node) {
  return [loss = Loss(node)](const Inputs& in) { return loss(in[0], in[1], in[2]); };
}

Lowering cross_entropy(Node& node) {
  if (node.output_count() > 2) invalid_model("expected at most 2 outputs");
  return [loss = Loss(node)](const Inputs& in) {
    const Value log_chances = log_softmax(in[0], 1);
    return std::vector{loss(log_chances, in[1], in[2]), log_chances};
  };
}

}  // namespace

Operators loss_operators() {
  return {
      in_float32<Node>({"NegativeLogLikelihoodLoss", 2, 3, negative_log_likelihood}),
      in_float32<Node>({"SoftmaxCrossEntropyLoss", 2, 3, cross_entropy}),
  };
}

}  // namespace tercel::onnx

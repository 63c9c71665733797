#include <cmath>

#include "import/formulas.hpp"
#include "import/halves.hpp"
#include "import/indexing.hpp"
#include "import/numbers.hpp"
#include "import/onnx/integer_forms.hpp"
#include "import/rearrange.hpp"

namespace tercel::onnx {
namespace {

// The opset from which most reductions take their axes as an input.
constexpr int64_t usual_since = 18;

// The reduced axes stay, with size 1.
using Reducer = Value (*)(Value x, const Dims& axes);

template <Reduction kind>
Value plain(Value x, const Dims& axes) {
  return reduce(x, kind, axes);
}

Value l1_norm(Value x, const Dims& axes) { return reduce(abs(x), Reduction::sum, axes); }
Value sum_square(Value x, const Dims& axes) { return reduce(square(x), Reduction::sum, axes); }
Value l2_norm(Value x, const Dims& axes) { return sqrt(sum_square(x, axes)); }
Value log_sum(Value x, const Dims& axes) { return log(reduce(x, Reduction::sum, axes)); }

Value log_sum_exp(Value x, const Dims& axes) {
  const Value largest = reduce(x, Reduction::max, axes);
  const Value shift = select(less(abs(largest), INFINITY), largest, 0.0);
  return log_sum(exp(x - shift), axes) + shift;
}

// The attributes of a reduction.
class ReducedAxes {
 public:
  // The axes are an input from opset `since`.
  explicit ReducedAxes(Node& node, int64_t since = usual_since)
      : keeps_axes_(node.flag("keepdims", true)),
        none_means_all_(!node.flag("noop_with_empty_axes")),
        given_(node.argument("axes", since, 1)) {}

  Value apply(const Inputs& in, const std::function<Value(const Dims& axes)>& reducer) const {
    const Value chosen = given_(in);
    Dims axes = chosen ? read_dims(chosen) : Dims();
    if (axes.rank() == 0 && none_means_all_) axes = axes_between(0, in[0].rank());
    return keeps_axes_ ? reducer(axes) : squeeze(reducer(axes), axes);
  }

 private:
  bool keeps_axes_;
  bool none_means_all_;
  Argument given_;
};

Operator<Node>::Reader reduction(Reducer reducer, int64_t since = usual_since) {
  return [=](Node& node) -> Lowering {
    return [reducer, reduced = ReducedAxes(node, since)](const Inputs& in) {
      return reduced.apply(in, [&](const Dims& axes) { return cast(reducer(in[0], axes), in[0].type()); });
    };
  };
}

template <Reduction kind>
Value global_pool(Value x) {
  return reduce(x, kind, axes_between(2, x.rank()));
}

template <bool largest>
Lowering arg_extreme_of(Node& node) {
  const int64_t axis = node.integer("axis", 0);
  const bool keeps_axis = node.flag("keepdims", true);
  const bool last_of_equals = node.flag("select_last_index");
  return [=](const Inputs& in) {
    const Value index = arg_extreme(in[0], axis, largest, last_of_equals);
    return keeps_axis ? index : squeeze(index, {axis});
  };
}

// Before opset 13 it runs over `axis` and all later axes together.
auto softmax_axis(Node& node, int64_t opset) {
  const bool flattens = opset < 13;
  return [flattens, axis = node.integer("axis", flattens ? 1 : -1)](Value x, const auto& formula) {
    const int first = normal_axis(axis, x.rank());
    if (!flattens || x.shape().slice(first + 1, x.rank()).count() == 1) return formula(x, first);
    return reshape(formula(flatten(x, first), 1), x.shape());
  };
}

template <Value (*formula)(Value, int64_t)>
Lowering softmax_like(Node& node) {
  return [along = softmax_axis(node, node.opset())](const Inputs& in) { return along(in[0], formula); };
}

Value hardmax(Value x, int64_t axis) {
  return cast(one_hot(squeeze(arg_extreme(x, axis, true), {axis}), x.size(axis), axis), x.type());
}

Lowering mean_variance_normalization(Node& node) {
  return [given = node.has("axes") ? Dims(node.integers("axes")) : Dims{0, 2, 3},
          epsilon = node.real("epsilon", 1e-9F)](const Inputs& in) {
    const Dims axes = given.rank() > 0 ? given : axes_between(0, in[0].rank());
    const Value centred = in[0] - reduce(in[0], Reduction::mean, axes);
    return centred / (sqrt(reduce(square(centred), Reduction::mean, axes)) + epsilon);
  };
}

Lowering lp_normalization(Node& node) {
  const int64_t p = node.integer("p", 2);
  if (p != 1 && p != 2) unsupported("p ", p, " is not one of 1, 2");
  return [norm_of = p == 1 ? l1_norm : l2_norm, axis = node.integer("axis", -1)](const Inputs& in) {
    const Value norm = norm_of(in[0], {axis});
    return in[0] / select(equal(norm, 0.0), INFINITY, norm);
  };
}

}  // namespace

IntegerForm integer_reduce_mean(Node& node) {
  return [reduced = ReducedAxes(node)](const Group& in) {
    if (!is_activation(in[0])) return Value();
    return reduced.apply(in.real, [&](const Dims& axes) { return reduce(in[0], Reduction::mean, axes, in.target); });
  };
}

Value integer_global_average_pool(const Group& in) {
  if (!is_activation(in[0])) return {};
  return reduce(in[0], Reduction::mean, axes_between(2, in[0].integers.rank()), in.target);
}

IntegerForm integer_softmax_of_opset(Node& node, int64_t opset) {
  return [along = softmax_axis(node, opset)](const Group& in) {
    if (!is_activation(in[0])) return Value();
    return along(in[0].integers, [&](Value x, int64_t axis) { return softmax({x, in[0].grid}, axis, 1, in.target); });
  };
}

IntegerForm integer_softmax(Node& node) { return integer_softmax_of_opset(node, node.opset()); }

Operators reduce_operators() {
  const Operators all{
      {"ArgMax", 1, 1, arg_extreme_of<true>},
      {"ArgMin", 1, 1, arg_extreme_of<false>},
      {"GlobalAveragePool", global_pool<Reduction::mean>},
      {"GlobalMaxPool", global_pool<Reduction::max>},
      {"Hardmax", 1, 1, softmax_like<hardmax>},
      {"LogSoftmax", 1, 1, softmax_like<log_softmax>},
      {"LpNormalization", 1, 1, lp_normalization},
      {"MeanVarianceNormalization", 1, 1, mean_variance_normalization},
      {"ReduceL1", 1, 2, reduction(l1_norm)},
      {"ReduceL2", 1, 2, reduction(l2_norm)},
      {"ReduceLogSum", 1, 2, reduction(log_sum)},
      {"ReduceLogSumExp", 1, 2, reduction(log_sum_exp)},
      {"ReduceMax", 1, 2, reduction(plain<Reduction::max>)},
      {"ReduceMean", 1, 2, reduction(plain<Reduction::mean>)},
      {"ReduceMin", 1, 2, reduction(plain<Reduction::min>)},
      {"ReduceProd", 1, 2, reduction(plain<Reduction::product>)},
      {"ReduceSum", 1, 2, reduction(plain<Reduction::sum>, 13)},
      {"ReduceSumSquare", 1, 2, reduction(sum_square)},
      {"Softmax", 1, 1, softmax_like<softmax>},
  };
  return each(in_float32, all);
}

}  // namespace tercel::onnx

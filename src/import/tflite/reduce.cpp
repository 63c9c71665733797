#include "import/tflite/reduce.hpp"

#include "import/formulas.hpp"
#include "import/halves.hpp"
#include "import/numbers.hpp"
#include "import/rearrange.hpp"
#include "import/tflite/quantized.hpp"
#include "tensor/element.hpp"

namespace tercel::tflite {
namespace {

template <Reduction kind>
Lowering reduction(Node& node) {
  node.options(27, {"keep_dims"});
  return [keeps_axes = node.flag("keep_dims"), codings = node.codings().required_if_any({0})](const Inputs& in) {
    const Dims axes = in[0].rank() > 0 ? read_dims(in[1]) : Dims();
    const Value result =
        codings ? reduce(codings.input(in, 0), kind, axes, codings.target(in)) : plain_reduce(in[0], kind, axes);
    return keeps_axes ? result : squeeze(result, axes);
  };
}

template <bool largest>
Lowering arg_extreme_of(Node& node) {
  node.options(largest ? 40 : 57, {"output_type"});  // the tensor says the same
  return [type = node.output_type()](const Inputs& in) {
    const int64_t axis = read_integer(in[1]);
    return cast(squeeze(arg_extreme(in[0], axis, largest), {axis}), type);
  };
}

Lowering read_cumulative_sum(Node& node) {
  node.options(102, {"exclusive", "reverse"});
  return [is_exclusive = node.flag("exclusive"), is_reversed = node.flag("reverse")](const Inputs& in) {
    return cumulative_sum(in[0], read_integer(in[1]), is_exclusive, is_reversed);
  };
}

Lowering read_softmax(Node& node) {
  node.options(9, {"beta"});
  return [beta = node.real("beta"), codings = node.codings().required_if_any({0})](const Inputs& in) {
    if (codings) return softmax(codings.input(in, 0), -1, beta, codings.target(in));
    return softmax(beta == 1 ? in[0] : in[0] * beta, -1);
  };
}

Lowering l2_normalization(Node& node) {
  node.options(12, {"activation"});
  return [activation = node.activation()](const Inputs& in) {
    constexpr double least_norm = 1e-6;
    return activation(in[0] / max(sqrt(reduce(square(in[0]), Reduction::sum, {-1})), least_norm));
  };
}

Lowering local_response_normalization(Node& node) {
  node.options(13, {"radius", "bias", "alpha", "beta"});
  const int64_t radius = node.integer("radius");
  if (radius < 0) invalid_model("radius ", radius, " is negative");
  return [radius, bias = node.real("bias"), alpha = node.real("alpha"), beta = node.real("beta")](const Inputs& in) {
    return local_response(in[0], -1, 2 * radius + 1, bias, alpha, beta);
  };
}

}  // namespace

Value plain_reduce(Value x, Reduction kind, const Dims& axes) {
  return cast(reduce(is_narrow(x.type()) && kind == Reduction::sum ? cast(x, DType::int32) : x, kind, axes), x.type());
}

Operators reduce_operators() {
  const Operators all{
      on_integers({"ARG_MAX", 2, 2, arg_extreme_of<true>}),
      on_integers({"ARG_MIN", 2, 2, arg_extreme_of<false>}),
      through_doubles({"CUMSUM", 2, 2, read_cumulative_sum}),
      through_doubles({"L2_NORMALIZATION", 1, 1, l2_normalization}),
      {"LOCAL_RESPONSE_NORMALIZATION", 1, 1, local_response_normalization},
      through_doubles({"LOG_SOFTMAX", [](Value x) { return log_softmax(x, -1); }}),
      {"MEAN", 2, 2, reduction<Reduction::mean>},
      {"REDUCE_ALL", 2, 2, reduction<Reduction::min>},
      {"REDUCE_ANY", 2, 2, reduction<Reduction::max>},
      {"REDUCE_MAX", 2, 2, reduction<Reduction::max>},
      {"REDUCE_MIN", 2, 2, reduction<Reduction::min>},
      {"REDUCE_PROD", 2, 2, reduction<Reduction::product>},
      {"SOFTMAX", 1, 1, read_softmax},
      {"SUM", 2, 2, reduction<Reduction::sum>},
  };
  return each(in_float32, all);
}

}  // namespace tercel::tflite

// What ONNX Runtime's optimiser makes of diffusion models. Their images have channels last.
#include "import/formulas.hpp"
#include "import/halves.hpp"
#include "import/onnx/geometry.hpp"
#include "import/padding.hpp"
#include "import/rearrange.hpp"

namespace tercel::onnx {
namespace {

// Takes an image, a scale and a shift.
auto read_group_norm(Node& node) {
  const int64_t groups = window_number("groups", node.integer("groups"));
  const bool has_channels_last = node.flag("channels_last", true);
  return [=, is_activated = node.flag("activation"), rule = Normalize{node.real("epsilon", 1e-5F)}](
             Value x, Value scale, Value shift) {
    if (has_channels_last) x = channels_first(x);
    if (x.size(1) % groups != 0) invalid_model("the channels of ", x.shape(), " do not form ", groups, " groups");
    const Value standard = reshape(normalize(reshape(x, {x.size(0), groups, -1}), -1, {}, {}, rule), x.shape());
    Value y = channels_last(standard) * scale + shift;
    if (is_activated) y = swish(y);
    return has_channels_last ? y : channels_first(y);
  };
}

Lowering group_norm(Node& node) {
  return [norm = read_group_norm(node)](const Inputs& in) { return norm(in[0], in[1], in[2]); };
}

Lowering skip_group_norm(Node& node) {
  if (node.output_count() > 2) invalid_model("expected at most 2 outputs");
  if (!node.flag("channels_last", true)) unsupported("only channels_last is supported");
  return [norm = read_group_norm(node)](const Inputs& in) {
    Value sum = in[0] + (in[3].rank() == 2 ? unsqueeze(in[3], {1, 2}) : in[3]);
    if (in[4]) sum = sum + in[4];
    return std::vector{norm(sum, in[1], in[2]), sum};
  };
}

Value bias_split_gelu(Value x, Value bias) {
  const std::vector<Value> halves = split_evenly(x + bias, -1, 2);
  return halves[0] * gelu(halves[1], false);
}

}  // namespace

Operators diffusion_operators() {
  const Operators all{
      {"com.microsoft.BiasAdd", 3, 3, [](const Inputs& in) { return in[0] + in[1] + in[2]; }},
      {"com.microsoft.BiasSplitGelu", bias_split_gelu},
      {"com.microsoft.GroupNorm", 3, 3, group_norm},
      {"com.microsoft.SkipGroupNorm", 4, 5, skip_group_norm},
  };
  return each(in_float32, all);
}

}  // namespace tercel::onnx

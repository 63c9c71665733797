// Positions are computed in float32 and in the order of ONNX Runtime, so that "nearest" picks the same pixels.
#include <algorithm>
#include <cmath>

#include "import/halves.hpp"
#include "import/numbers.hpp"
#include "import/onnx/integer_forms.hpp"
#include "import/rearrange.hpp"
#include "import/resampling.hpp"

namespace tercel::onnx {
namespace {

enum class Coordinates : uint8_t { half_pixel, symmetric, pytorch, align_corners, asymmetric, tf_nearest, crop };
// `legacy` is down when enlarging and up when shrinking.
enum class Rounding : uint8_t { half_down, half_up, down, up, legacy };
enum class Aspect : uint8_t { stretch, not_larger, not_smaller };

// What happens to one axis.
struct Stretch {
  int64_t input = 1;
  int64_t output = 1;
  float scale = 1;
  // The region of interest, as fractions of the input.
  float start = 0;
  float end = 1;

  bool changes() const { return input != output || scale != 1 || start != 0 || end != 1; }
};

// The defaults are the behaviour before opset 11.
struct Method {
  Filter filter;
  Coordinates coordinates = Coordinates::asymmetric;
  Rounding rounding = Rounding::legacy;
  bool antialias = false;
  float outside_value = 0;
};

double position(Coordinates coordinates, const Stretch& axis, float index) {
  const auto input = static_cast<float>(axis.input);
  const auto output = static_cast<float>(axis.output);
  const float centre = (index + 0.5F) / axis.scale;
  switch (coordinates) {
    case Coordinates::half_pixel: return centre - 0.5F;
    case Coordinates::pytorch: return output > 1 ? centre - 0.5F : 0;
    case Coordinates::tf_nearest: return centre;
    case Coordinates::asymmetric: return index / axis.scale;
    case Coordinates::align_corners: return output > 1 ? index * (input - 1) / (output - 1) : 0;
    case Coordinates::symmetric: {
      const float shift = input / 2 * (1 - output / (axis.scale * input));
      return static_cast<float>(shift + (index + 0.5) / axis.scale - 0.5);
    }
    case Coordinates::crop: break;
  }
  if (output <= 1) return (axis.start + axis.end) / 2 * (input - 1);
  return axis.start * (input - 1) + index * (axis.end - axis.start) * (input - 1) / (output - 1);
}

double rounded(Rounding rounding, double position, float scale) {
  constexpr double tie = 1e-6;  // so near to a half counts as one
  if (rounding == Rounding::half_down) return std::ceil(position - 0.5 - tie);
  if (rounding == Rounding::half_up) return std::floor(position + 0.5 + tie);
  const bool up = rounding == Rounding::up || (rounding == Rounding::legacy && scale < 1);
  return up ? std::ceil(position) : std::floor(position);
}

Resampling table(const Method& method, const Stretch& axis) {
  if (!axis.changes()) return resampling(axis.input, axis.output, {}, [](float index) { return index; });
  Filter filter = method.filter;
  if (method.antialias && axis.scale < 1) filter.widening = 1.0 / axis.scale;
  return resampling(axis.input, axis.output, filter, [&](float index) {
    const double exact = position(method.coordinates, axis, index);
    return filter.kind == Interpolation::nearest ? rounded(method.rounding, exact, axis.scale) : exact;
  });
}

using ImageResizer = std::function<Value(Value image, Resampling rows, Resampling columns)>;

// No value unless `x` is an image, with channels first or last.
Value interpolate_image(Value x, const Method& method, std::span<const Stretch> axes, const ImageResizer& resizer) {
  if (x.rank() != 4 || axes[0].changes()) return {};
  if (!axes[1].changes()) {
    return move_axis(resizer(move_axis(x, 1, 3), table(method, axes[2]), table(method, axes[3])), 3, 1);
  }
  return axes[3].changes() ? Value() : resizer(x, table(method, axes[1]), table(method, axes[2]));
}

// Integers are rounded to the nearest.
Value resize_plainly(Value image, Resampling rows, Resampling columns) {
  if (!is_narrow(image.type())) return resize(image, std::move(rows), std::move(columns));
  return resize({image, unit_grid(image)}, std::move(rows), std::move(columns), {unit_grid(image)});
}

// An image takes one step. Anything else takes one for each axis.
Value interpolate(Value x, const Method& method, std::span<const Stretch> axes) {
  if (const Value image = interpolate_image(x, method, axes, resize_plainly)) return image;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!axes[axis].changes()) continue;
    Dims shape = x.shape();
    shape[axis] = axes[axis].output;
    x = reshape(resize_plainly(unsqueeze(around_axis(x, axis), {1}), table(method, {}), table(method, axes[axis])),
                shape);
  }
  return x;
}

// Replaces the results whose position along `axis` is outside the input.
Value fill_outside(Value y, const Method& method, int axis, const Stretch& stretch) {
  std::vector<int64_t> outside(stretch.output);
  for (int64_t index = 0; index < stretch.output; ++index) {
    const double at = position(method.coordinates, stretch, static_cast<float>(index));
    outside[index] = at < 0 || at > static_cast<double>(stretch.input - 1) ? 1 : 0;
  }
  if (std::find(outside.begin(), outside.end(), 1) == outside.end()) return y;
  const Value mask = y.builder().integers(outside, {stretch.output}, DType::boolean);
  return select(extend_rank(mask, y.rank() - axis), method.outside_value, y);
}

bool keeps_size(const Stretch& axis) { return axis.input == axis.output; }

Value resized(Value x, const Method& method, std::span<const Stretch> axes) {
  const bool crops = method.coordinates == Coordinates::crop;
  if (!crops && std::all_of(axes.begin(), axes.end(), keeps_size)) return x;
  Value y = interpolate(x, method, axes);
  for (int axis = 0; crops && axis < y.rank(); ++axis) {
    if (axes[axis].changes()) y = fill_outside(y, method, axis, axes[axis]);
  }
  return y;
}

int64_t whole_size(float size) {
  if (!(size >= 0 && size < 0x1p62F)) invalid_model("cannot resize an axis to ", size);
  return static_cast<int64_t>(size);
}

void set_scales(std::span<Stretch* const> axes, Value scales) {
  const std::vector<double> values = read_reals(scales, std::ssize(axes));
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i]->scale = static_cast<float>(values[i]);
    if (!(axes[i]->scale > 0)) invalid_model("the scale ", values[i], " is not positive");
    if (values[i] != 1) axes[i]->output = whole_size(axes[i]->scale * static_cast<float>(axes[i]->input));
  }
}

void set_sizes(std::span<Stretch* const> axes, Value sizes, Aspect aspect) {
  const std::vector<int64_t> values = read_integers(sizes, std::ssize(axes));
  float common = aspect == Aspect::not_larger ? INFINITY : 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    Stretch& axis = *axes[i];
    axis.output = values[i];
    if (axis.input > 0) axis.scale = static_cast<float>(axis.output) / static_cast<float>(axis.input);
    common = aspect == Aspect::not_larger ? std::min(common, axis.scale) : std::max(common, axis.scale);
  }
  if (aspect == Aspect::stretch) return;
  for (Stretch* axis : axes) {
    axis->scale = common;
    axis->output = whole_size(std::round(common * static_cast<float>(axis->input)));
  }
}

void set_region(std::span<Stretch* const> axes, Value region) {
  const std::vector<double> values = read_reals(region, 2 * std::ssize(axes));
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i]->start = static_cast<float>(values[i]);
    axes[i]->end = static_cast<float>(values[axes.size() + i]);
  }
}

// The operands of the newest Resize. An empty tensor is as good as none.
struct Request {
  Value region;
  Value scales;
  Value sizes;
  Dims axes;
  Aspect aspect = Aspect::stretch;
};

std::vector<Stretch> stretches(Value x, const Method& method, const Request& request) {
  std::vector<Stretch> all(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) all[axis] = {x.size(axis), x.size(axis)};
  std::vector<Stretch*> chosen;
  for (const int64_t axis : request.axes.rank() > 0 ? request.axes : axes_between(0, x.rank())) {
    chosen.push_back(&all[normal_axis(axis, x.rank())]);
  }
  const auto is_given = [](Value operand) { return operand && operand.count() > 0; };
  if (is_given(request.scales) == is_given(request.sizes)) invalid_model("expected either scales or sizes");
  if (is_given(request.scales)) set_scales(chosen, request.scales);
  if (is_given(request.sizes)) set_sizes(chosen, request.sizes, request.aspect);
  if (is_given(request.region) && method.coordinates == Coordinates::crop) set_region(chosen, request.region);
  return all;
}

// Upsample, and Resize in opset 10.
Lowering upsample(Node& node) {
  const Method method{
      {node.choice<Interpolation>("mode", {{"nearest", Interpolation::nearest}, {"linear", Interpolation::linear}})}};
  return [method, scales = node.argument("scales", 9, 1)](const Inputs& in) {
    if (in.values.size() > 2) invalid_model("expected at most 2 inputs before opset 11");
    return resized(in[0], method, stretches(in[0], method, {.scales = scales(in)}));
  };
}

Method read_method(Node& node) {
  using enum Interpolation;
  using enum Coordinates;
  using enum Rounding;
  return {{node.choice<Interpolation>("mode", {{"nearest", nearest}, {"linear", linear}, {"cubic", cubic}}),
           node.real("cubic_coeff_a", -0.75F), node.flag("exclude_outside")},
          node.choice<Coordinates>("coordinate_transformation_mode", {{"half_pixel", half_pixel},
                                                                      {"half_pixel_symmetric", symmetric},
                                                                      {"pytorch_half_pixel", pytorch},
                                                                      {"align_corners", align_corners},
                                                                      {"asymmetric", asymmetric},
                                                                      {"tf_half_pixel_for_nn", tf_nearest},
                                                                      {"tf_crop_and_resize", crop}}),
          node.choice<Rounding>(
              "nearest_mode",
              {{"round_prefer_floor", half_down}, {"round_prefer_ceil", half_up}, {"floor", down}, {"ceil", up}}),
          node.flag("antialias"),
          node.real("extrapolation_value", 0)};
}

// A function from the node's inputs to the Stretch of each axis.
auto read_stretches(Node& node, const Method& method) {
  const auto aspect = node.choice<Aspect>(
      "keep_aspect_ratio_policy",
      {{"stretch", Aspect::stretch}, {"not_larger", Aspect::not_larger}, {"not_smaller", Aspect::not_smaller}});
  return [aspect, method, axes = Dims(node.integers("axes"))](const Inputs& in) {
    return stretches(in[0], method, {in[1], in[2], in[3], axes, aspect});
  };
}

Lowering read_resize(Node& node) {
  if (node.opset() < 11) return upsample(node);
  const Method method = read_method(node);
  return [method, axes_of = read_stretches(node, method)](const Inputs& in) {
    return resized(in[0], method, axes_of(in));
  };
}

}  // namespace

IntegerForm integer_resize(Node& node) {
  if (node.opset() < 11) return nullptr;
  const Method method = read_method(node);
  if (method.coordinates == Coordinates::crop) return nullptr;
  return [method, axes_of = read_stretches(node, method)](const Group& in) {
    if (!is_activation(in[0])) return Value();
    const std::vector<Stretch> axes = axes_of(in.real);
    if (std::ranges::all_of(axes, keeps_size)) return requantize(in[0], in.target);
    return interpolate_image(in[0].integers, method, axes, [&](Value image, Resampling rows, Resampling columns) {
      return resize({image, in[0].grid}, std::move(rows), std::move(columns), in.target);
    });
  };
}

Operators resize_operators() {
  const Operators all{
      {"Resize", 1, 4, read_resize},
      {"Upsample", 1, 2, upsample},
  };
  return each(in_float32, all);
}

}  // namespace tercel::onnx

#include "import/onnx/geometry.hpp"

#include "base/arithmetic.hpp"
#include "import/numbers.hpp"
#include "import/padding.hpp"
#include "import/rearrange.hpp"

namespace tercel::onnx {

// The pads of so many fill a Dims.
constexpr int most_spatial_axes = max_rank / 2;

AxisList::AxisList(Node& node, std::string_view name, int64_t least, size_t per_axis)
    : name_(name), per_axis_(per_axis), numbers_(node.integers(name)) {
  if (numbers_.size() > most_spatial_axes * per_axis)
    unsupported(name, " has more than ", most_spatial_axes, " spatial axes");
  for (const int64_t number : numbers_) {
    if (number < least || number > INT32_MAX) invalid_model(name, " ", number, " is not in ", least, "..", INT32_MAX);
  }
}

Dims AxisList::for_axes(int axes, int64_t otherwise) const {
  if (axes > most_spatial_axes) unsupported("an image has more than ", most_spatial_axes, " spatial axes");
  const auto count = static_cast<int>(axes * per_axis_);
  if (empty()) return Dims::filled(count, otherwise);
  if (std::ssize(numbers_) != count) invalid_model(name_, " ", Dims(numbers_), " does not fit ", axes, " spatial axes");
  return Dims(numbers_);
}

Geometry::Geometry(Node& node)
    : kernel(node, "kernel_shape", 1),
      strides(node, "strides", 1),
      dilations(node, "dilations", 1),
      pads(node, "pads", 0, 2),
      auto_pad(node.choice<AutoPad>("auto_pad", {{"NOTSET", AutoPad::none},
                                                 {"VALID", AutoPad::valid},
                                                 {"SAME_UPPER", AutoPad::same_upper},
                                                 {"SAME_LOWER", AutoPad::same_lower}})) {
  if (auto_pad != AutoPad::none && !pads.all_zero()) invalid_model("pads and auto_pad exclude each other");
}

Geometry Geometry::with_kernel(Node& node) {
  if (!node.has("kernel_shape")) invalid_model("the required attribute \"kernel_shape\" is missing");
  return Geometry(node);
}

std::vector<WindowAxis> Geometry::stated_window(const Dims& sizes) const {
  const int count = sizes.rank();
  const Dims stride = strides.for_axes(count, 1);
  const Dims dilation = dilations.for_axes(count, 1);
  const Dims padding = pads.for_axes(count, 0);
  std::vector<WindowAxis> axes(count);
  for (int i = 0; i < count; ++i) {
    axes[i] = {window_number("kernel_shape", sizes[i]), stride[i], dilation[i], padding[i], padding[count + i]};
  }
  return axes;
}

std::vector<WindowAxis> Geometry::stated_window(Value x, Value weights) const {
  const Dims sizes = weights && kernel.empty() ? spatial_sizes(weights) : kernel.for_axes(spatial_sizes(x).rank(), 1);
  if (weights && (weights.rank() != x.rank() || sizes != spatial_sizes(weights))) {
    invalid_model("the weights ", weights.shape(), " do not fit the input ", x.shape(), " and kernel_shape ", sizes);
  }
  return stated_window(sizes);
}

std::vector<WindowAxis> Geometry::window(Value x, Value weights) const {
  std::vector<WindowAxis> axes = stated_window(x, weights);
  for (int i = 0; is_same() && i < std::ssize(axes); ++i) {
    pad_same(axes[i], x.size(2 + i), auto_pad == AutoPad::same_lower);
  }
  return axes;
}

int64_t read_groups(Node& node) { return window_number("group", node.integer("group", 1)); }

std::vector<WindowAxis> fitted(std::vector<WindowAxis> window, Value x, const Dims& counts) {
  for (int i = 0; i < counts.rank(); ++i) {
    window[i].after = std::max<int64_t>(covered_length(window[i], counts[i]) - window[i].before - x.size(2 + i), 0);
  }
  return window;
}

Value patches(Value x, std::span<const WindowAxis> window, double fill) {
  Dims before{0, 0};
  Dims after{0, 0};
  for (const WindowAxis& axis : window) {
    before.push_back(axis.before);
    after.push_back(axis.after);
  }
  x = pad(x, before, after, fill);
  const int rank = x.rank();
  for (int i = 2; i < rank; ++i) {
    const WindowAxis& axis = window[i - 2];
    x = move_axis(slice(windows(x, i, axis.reach(), axis.stride), i + 1, 0, axis.size, axis.dilation), i + 1, -1);
  }
  Dims shape = x.shape().slice(0, rank);
  shape.push_back(x.shape().slice(rank, x.rank()).count());
  return reshape(x, shape);
}

Value positions_in(Builder& builder, const Dims& sizes) {
  return unsqueeze(reshape(counting(builder, sizes.count(), DType::int64), sizes), {0, 1});
}

}  // namespace tercel::onnx

// Convolutions and pools. The format has channels first, and the primitives have them last.
#include <algorithm>

#include "base/arithmetic.hpp"
#include "import/halves.hpp"
#include "import/onnx/integer_forms.hpp"
#include "import/padding.hpp"
#include "import/rearrange.hpp"

namespace tercel::onnx {
namespace {

Value channels_last(Value x) { return move_axis(x, 1, -1); }
Value channels_first(Value x) { return move_axis(x, -1, 1); }

Dims spatial_sizes(Value x) { return x.shape().slice(std::min(x.rank(), 2), x.rank()); }

// An attribute with `per_axis` numbers for each spatial axis, or with none.
class AxisList {
 public:
  AxisList(Node& node, std::string_view name, int64_t least, size_t per_axis = 1)
      : name_(name), per_axis_(per_axis), numbers_(node.integers(name)) {
    if (numbers_.size() > 2 * per_axis) unsupported(name, " has more than 2 spatial axes");
    for (const int64_t number : numbers_) {
      if (number < least || number > INT32_MAX) invalid_model(name, " ", number, " is not in ", least, "..", INT32_MAX);
    }
  }

  bool empty() const { return numbers_.empty(); }
  bool all_zero() const { return std::count(numbers_.begin(), numbers_.end(), 0) == std::ssize(numbers_); }

  Dims for_axes(int axes, int64_t otherwise) const {
    const auto count = static_cast<int>(axes * per_axis_);
    if (empty()) return Dims::filled(count, otherwise);
    if (std::ssize(numbers_) != count)
      invalid_model(name_, " ", Dims(numbers_), " does not fit ", axes, " spatial axes");
    return Dims(numbers_);
  }

 private:
  std::string_view name_;
  size_t per_axis_;
  std::vector<int64_t> numbers_;
};

enum class AutoPad : uint8_t { none, valid, same_upper, same_lower };

// The attributes that all these operators share.
struct Geometry {
  explicit Geometry(Node& node)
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

  bool is_same() const { return auto_pad == AutoPad::same_upper || auto_pad == AutoPad::same_lower; }

  // With the explicit padding only. A pool has no weights.
  std::vector<WindowAxis> stated_window(Value x, Value weights) const {
    const int count = spatial_sizes(x).rank();
    if (count > 2) unsupported(x.shape(), " has more than 2 spatial axes");
    const Dims sizes = weights && kernel.empty() ? spatial_sizes(weights) : kernel.for_axes(count, 1);
    if (weights && (weights.rank() != x.rank() || sizes != spatial_sizes(weights))) {
      invalid_model("the weights ", weights.shape(), " do not fit the input ", x.shape(), " and kernel_shape ", sizes);
    }
    const Dims stride = strides.for_axes(count, 1);
    const Dims dilation = dilations.for_axes(count, 1);
    const Dims padding = pads.for_axes(count, 0);
    std::vector<WindowAxis> axes(count);
    for (int i = 0; i < count; ++i) {
      axes[i] = {window_number("kernel_shape", sizes[i]), stride[i], dilation[i], padding[i], padding[count + i]};
    }
    return axes;
  }

  std::vector<WindowAxis> window(Value x, Value weights = {}) const {
    std::vector<WindowAxis> axes = stated_window(x, weights);
    for (int i = 0; is_same() && i < std::ssize(axes); ++i) {
      pad_same(axes[i], x.size(2 + i), auto_pad == AutoPad::same_lower);
    }
    return axes;
  }

  AxisList kernel;
  AxisList strides;
  AxisList dilations;
  AxisList pads;
  AutoPad auto_pad;
};

int64_t read_groups(Node& node) { return window_number("group", node.integer("group", 1)); }

Lowering convolution(Node& node) {
  return [geometry = Geometry(node), groups = read_groups(node)](const Inputs& in) {
    const std::vector<WindowAxis> window = geometry.window(in[0], in[1]);
    return channels_first(convolve(channels_last(in[0]), channels_last(in[1]), in[2], window, groups));
  };
}

// From [inputs, outputs / groups, window...] to [outputs, window..., inputs / groups].
Value transposed_weights(Value weights, int64_t groups) {
  Dims grouped = weights.shape();
  grouped[0] /= groups;
  grouped.insert(0, groups);
  const Value moved = move_axis(reshape(weights, grouped), 1, -1);
  Dims merged = moved.shape().slice(1, moved.rank());
  merged[0] *= groups;
  return reshape(moved, merged);
}

struct TransposedGeometry {
  explicit TransposedGeometry(Node& node)
      : geometry(node), output_padding(node, "output_padding", 0), output_shape(node, "output_shape", 0) {}

  std::vector<WindowAxis> window(Value x, Value weights) const {
    std::vector<WindowAxis> axes = geometry.stated_window(x, weights);
    const Dims inputs = spatial_sizes(x);
    const Dims extra = output_padding.for_axes(inputs.rank(), 0);
    const Dims stated = output_shape.for_axes(inputs.rank(), 0);
    for (int i = 0; i < inputs.rank(); ++i) {
      WindowAxis& axis = axes[i];
      if (output_shape.empty() && !geometry.is_same()) {
        axis.after -= extra[i];
        continue;
      }
      const int64_t output = output_shape.empty() ? checked_multiply(inputs[i], axis.stride) : stated[i];
      const int64_t excess = checked_add(covered_length(axis, inputs[i]), extra[i] - output);
      share_padding(axis, excess, geometry.auto_pad != AutoPad::same_upper);
      crop_to(axis, inputs[i], output);
    }
    return axes;
  }

  Geometry geometry;
  AxisList output_padding;
  AxisList output_shape;
};

Lowering transposed_convolution(Node& node) {
  return [geometry = TransposedGeometry(node), groups = read_groups(node)](const Inputs& in) {
    const std::vector<WindowAxis> window = geometry.window(in[0], in[1]);
    return channels_first(
        convolve_transposed(channels_last(in[0]), transposed_weights(in[1], groups), in[2], window, groups));
  };
}

// Whether the operands suit an integer convolution whose weights count its outputs along `axis`.
bool can_convolve(const Group& in, int axis) {
  const Quantized weights = in[1];
  if (!is_factor(in[0].integers) || in[0].grid.zero.count() != 1 || (in[0].grid.scale && !is_per_tensor(in[0].grid)) ||
      !is_byte(weights.integers))
    return false;
  const int from_end = axis - weights.integers.rank();
  const auto fits = [&](Value x) {
    return !x || x.count() == 1 || (x.rank() >= -from_end && x.size(from_end) == x.count());
  };
  return fits(weights.grid.scale) && fits(weights.grid.zero);
}

class Pooler {
 public:
  Pooler(Node& node, Pooling kind) : geometry_(node), kind_(kind), round_up_(node.flag("ceil_mode")) {
    if (geometry_.kernel.empty()) invalid_model("the required attribute \"kernel_shape\" is missing");
  }

  Value operator()(const Inputs& in) const {
    if (is_narrow(in[0].type())) return (*this)(Group{in, {{in[0], unit_grid(in[0])}}, {unit_grid(in[0])}});
    return channels_first(pool(channels_last(in[0]), kind_, geometry_.window(in[0]), round_up_));
  }

  Value operator()(const Group& in) const {
    if (!is_activation(in[0])) return {};
    const std::vector<WindowAxis> window = geometry_.window(in[0].integers);
    return channels_first(pool(rearranged(in[0], channels_last), kind_, window, round_up_, in.target));
  }

 private:
  Geometry geometry_;
  Pooling kind_;
  bool round_up_;
};

Pooler max_pool(Node& node) {
  node.without_effect({"storage_order"});  // it concerns the second output
  return {node, Pooling::max};
}

Pooler average_pool(Node& node) {
  return {node, node.flag("count_include_pad") ? Pooling::padded_average : Pooling::average};
}

}  // namespace

IntegerForm integer_average_pool(Node& node) { return average_pool(node); }
IntegerForm integer_max_pool(Node& node) { return max_pool(node); }

IntegerForm integer_convolution(Node& node) {
  return [geometry = Geometry(node), groups = read_groups(node)](const Group& in) {
    if (!can_convolve(in, 0)) return Value();
    const std::vector<WindowAxis> window = geometry.window(in[0].integers, in[1].integers);
    const Quantized x = rearranged(in[0], channels_last);
    return channels_first(convolve(x, rearranged(in[1], channels_last), bias_of(in), window, groups, in.target));
  };
}

IntegerForm integer_transposed_convolution(Node& node) {
  return [geometry = TransposedGeometry(node), groups = read_groups(node)](const Group& in) {
    if (!can_convolve(in, 1)) return Value();
    const auto [integers, grid] = in[1];
    // The groups share the parameters of their outputs.
    const auto per_output = [&](Value x) {
      return x.count() == 1 ? x : extend_rank(tile(reshape(x, {-1}), {groups}), in[1].integers.rank());
    };
    const Quantized weights{transposed_weights(integers, groups), {per_output(grid.scale), per_output(grid.zero)}};
    const std::vector<WindowAxis> window = geometry.window(in[0].integers, integers);
    const Quantized x = rearranged(in[0], channels_last);
    return channels_first(convolve_transposed(x, weights, bias_of(in), window, groups, in.target));
  };
}

Operators window_operators() {
  const Operators all{
      {"AveragePool", 1, 1, average_pool},
      {"Conv", 2, 3, convolution},
      {"ConvTranspose", 2, 3, transposed_convolution},
      {"MaxPool", 1, 1, max_pool},
  };
  return each(in_float32, all);
}

}  // namespace tercel::onnx

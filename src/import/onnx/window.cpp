// Convolutions and pools. The format has channels first, and the primitives have them last.
#include <algorithm>
#include <cmath>

#include "base/arithmetic.hpp"
#include "import/formulas.hpp"
#include "import/halves.hpp"
#include "import/numbers.hpp"
#include "import/onnx/activation.hpp"
#include "import/onnx/geometry.hpp"
#include "import/onnx/integer_forms.hpp"
#include "import/padding.hpp"
#include "import/rearrange.hpp"

namespace tercel::onnx {
namespace {

template <bool has_channels_last>
Lowering convolution(Node& node) {
  return [geometry = Geometry(node), groups = read_groups(node)](const Inputs& in) {
    const auto operand = [&](size_t index) { return has_channels_last ? channels_first(in[index]) : in[index]; };
    const Value y = convolve(channels_last(operand(0)), channels_last(operand(1)), in[2],
                             geometry.window(operand(0), operand(1)), groups);
    return has_channels_last ? y : channels_first(y);
  };
}

Lowering fused_convolution(Node& node) {
  return [plain = convolution<false>(node), activate = read_fused_activation(node)](const Inputs& in) {
    const Value y = plain.lower(in.builder, in.values)[0];
    return activate(in[3] ? y + in[3] : y);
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
  if (!is_factor(in[0].integers) || in[0].integers.rank() > 4 || in[0].grid.zero.count() != 1 ||
      (in[0].grid.scale && !is_per_tensor(in[0].grid)) || !is_byte(weights.integers))
    return false;
  const int from_end = axis - weights.integers.rank();
  const auto fits = [&](Value x) {
    return !x || x.count() == 1 || (x.rank() >= -from_end && x.size(from_end) == x.count());
  };
  return fits(weights.grid.scale) && fits(weights.grid.zero);
}

class Pooler {
 public:
  Pooler(Node& node, Pooling kind)
      : geometry_(Geometry::with_kernel(node)), kind_(kind), round_up_(node.flag("ceil_mode")) {}

  // The window that gives `pooled` without hanging over the padding.
  std::vector<WindowAxis> whole_window(Value x, Value pooled) const {
    return fitted(geometry_.window(x), x, spatial_sizes(pooled));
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

// The position in x of the first maximum of each window.
Value maximum_positions(Value x, std::span<const WindowAxis> window, bool is_column_major) {
  Builder& builder = x.builder();
  Dims sizes = spatial_sizes(x);
  Dims order = axes_between(0, x.rank());
  if (is_column_major) {
    std::ranges::reverse(sizes);
    std::reverse(order.begin() + 2, order.end());
  }
  const Value places = patches(transpose(positions_in(builder, sizes), order), window, 0);
  const Value tap = squeeze(arg_extreme(patches(cast(x, DType::float32), window, -HUGE_VAL), -1, true), {-1});
  const Value first_tap = positions_in(builder, spatial_sizes(tap)) * static_cast<double>(places.size(-1));
  const Value plane = reshape(counting(builder, x.size(0) * x.size(1), DType::int64), x.shape().slice(0, 2));
  return gather(flat(places), first_tap + tap, 0) + extend_rank(plane, x.rank()) * static_cast<double>(sizes.count());
}

Lowering max_pool(Node& node) {
  if (node.output_count() > 2) invalid_model("expected at most 2 outputs");
  return [pooler = Pooler(node, Pooling::max), is_column_major = node.flag("storage_order"),
          outputs = node.output_count()](const Inputs& in) {
    const Value y = pooler(in);
    if (outputs == 1) return std::vector{y};
    return std::vector{y, maximum_positions(in[0], pooler.whole_window(in[0], y), is_column_major)};
  };
}

Value magnitude_power(Value x, double p) { return p == 1 ? abs(x) : apply(Op::power, abs(x), p); }
Value root(Value x, double p) { return p == 1 ? x : p == 2 ? sqrt(x) : apply(Op::power, x, 1 / p); }

Lowering lp_pool(Node& node) {
  const auto p = static_cast<double>(window_number("p", node.integer("p", 2)));
  return [p, pooler = Pooler(node, Pooling::max)](const Inputs& in) {
    const std::vector<WindowAxis> window = pooler.whole_window(in[0], pooler(in));
    double taps = 1;
    for (const WindowAxis& axis : window) taps *= static_cast<double>(axis.size);
    return channels_first(
        root(pool(channels_last(magnitude_power(in[0], p)), Pooling::padded_average, window) * taps, p));
  };
}

Lowering global_lp_pool(Node& node) {
  return [p = static_cast<double>(window_number("p", node.integer("p", 2)))](const Inputs& in) {
    return root(reduce(magnitude_power(in[0], p), Reduction::sum, axes_between(2, in[0].rank())), p);
  };
}

Pooler average_pool(Node& node) {
  return {node, node.flag("count_include_pad") ? Pooling::padded_average : Pooling::average};
}

}  // namespace

IntegerForm integer_average_pool(Node& node) { return average_pool(node); }
IntegerForm integer_max_pool(Node& node) {
  return node.output_count() == 1 ? IntegerForm(Pooler(node, Pooling::max)) : nullptr;
}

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
      {"Conv", 2, 3, convolution<false>},
      {"ConvTranspose", 2, 3, transposed_convolution},
      {"GlobalLpPool", 1, 1, global_lp_pool},
      {"LpPool", 1, 1, lp_pool},
      {"MaxPool", 1, 1, max_pool},
      {"com.microsoft.FusedConv", 2, 4, fused_convolution},
      {"com.microsoft.NhwcConv", 2, 3, convolution<true>},
  };
  return each(in_float32, all);
}

}  // namespace tercel::onnx

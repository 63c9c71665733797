// Convolutions, pools and resizing, all on [batch, height, width, channels].
#include <algorithm>
#include <cmath>

#include "import/formulas.hpp"
#include "import/halves.hpp"
#include "import/numbers.hpp"
#include "import/padding.hpp"
#include "import/resampling.hpp"
#include "import/tflite/dynamic_range.hpp"
#include "import/tflite/node.hpp"
#include "tensor/element.hpp"

namespace tercel::tflite {
namespace {

// The options that convolutions and pools share, for so many spatial axes.
template <int rank>
struct GeometryOf {
  using Axes = std::array<WindowAxis, rank>;

  explicit GeometryOf(const Node& node)
      : is_same(node.choice("padding", {true, false})), activation(node.activation()) {
    read(node, &WindowAxis::stride, {"stride_d", "stride_h", "stride_w"}, 0);
  }

  // The last of `names` count.
  void read(const Node& node, int64_t WindowAxis::* member, std::initializer_list<const char*> names, int otherwise) {
    for (int i = 0; i < rank; ++i) {
      const char* name = names.end()[i - rank];
      axes[i].*member = window_number(name, node.integer(name, otherwise));
    }
  }

  // Over an image of shape `image`. Weights, if there are any, give the size.
  Axes window(const Dims& image, Value weights = {}) const {
    if (image.rank() != rank + 2) invalid_model("expected an image of rank ", rank + 2, ", got ", image);
    Axes padded = axes;
    for (int i = 0; i < rank; ++i) {
      if (weights) padded[i].size = window_number("the filter size", weights.size(1 + i));
      if (is_same) pad_same(padded[i], image[1 + i]);
    }
    return padded;
  }

  // What `convolve_back` gives for the window from x to a result of `shape`. The padding is that of a convolution over
  // that result.
  template <class Convolve>
  Value transposed(Value x, Value weights, const Dims& shape, const Convolve& convolve_back) const {
    shape.count();  // throws if a size is negative
    Axes cropped = window(shape, weights);
    for (int i = 0; i < rank; ++i) crop_to(cropped[i], x.size(1 + i), shape[1 + i]);
    const Value result = convolve_back(cropped);
    if (result.shape() != shape) invalid_model("the result ", result.shape(), " is not the stated ", shape);
    return result;
  }

  bool is_same;
  Activation activation;
  Axes axes;
};

using Geometry = GeometryOf<2>;

template <int rank = 2>
GeometryOf<rank> dilated_geometry(const Node& node) {
  GeometryOf<rank> geometry(node);
  geometry.read(node, &WindowAxis::dilation, {"dilation_d", "dilation_h", "dilation_w"}, 1);
  return geometry;
}

// A float image is quantized to meet integer weights.
Quantized as_integers(const Quantized& x, bool is_symmetric = false) {
  return x.grid.scale ? x : quantize_activations(x.integers, {1, 2, 3}, is_symmetric);
}

// The shapes tell the number of groups.
Value grouped_convolution(const Geometry& geometry, const Codings& codings, const Inputs& in, const Quantized& weights,
                          bool is_symmetric) {
  const int64_t groups = in[0].size(-1) / std::max<int64_t>(weights.integers.size(-1), 1);
  const Window window = geometry.window(in[0].shape(), weights.integers);
  if (!codings) return geometry.activation(convolve(in[0], weights.integers, in[2], window, groups));
  return convolve(as_integers(codings.input(in, 0), is_symmetric), weights, in[2], window, groups,
                  codings.target(in, geometry.activation));
}

Lowering convolution(Node& node) {
  node.options(1, {"padding", "stride_w", "stride_h", "activation", "dilation_w", "dilation_h", "quantized_bias_type"});
  return [geometry = dilated_geometry(node), codings = product_codings(node, 0, 1)](const Inputs& in) {
    // In LiteRT, weights with one scale meet a symmetric image.
    return grouped_convolution(geometry, codings, in, codings.input(in, 1), codings.inputs[1].is_per_tensor());
  };
}

// The weights are [1, height, width, outputs]. They also tell the depth multiplier, which converters get wrong.
Lowering depthwise_convolution(Node& node) {
  node.options(2, {"padding", "stride_w", "stride_h", "depth_multiplier", "activation", "dilation_w", "dilation_h"});
  return [geometry = dilated_geometry(node), codings = product_codings(node, 0, 1)](const Inputs& in) {
    if (in[1].size(0) != 1) invalid_model("expected weights [1,height,width,channels], got ", in[1].shape());
    const Quantized weights = rearranged(codings.input(in, 1), [](Value x) { return transpose(x, {3, 1, 2, 0}); });
    return grouped_convolution(geometry, codings, in, weights, false);
  };
}

// The inputs are the result's shape, weights, x and bias.
Lowering transposed_convolution(Node& node) {
  node.options(49, {"padding", "stride_w", "stride_h", "activation", "quantized_bias_type"});
  return [geometry = Geometry(node), codings = product_codings(node, 2, 1)](const Inputs& in) {
    return geometry.transposed(in[2], in[1], read_dims(in[0]), [&](const Window& window) {
      if (!codings) return geometry.activation(convolve_transposed(in[2], in[1], in[3], window));
      return convolve_transposed(as_integers(codings.input(in, 2)), codings.input(in, 1), in[3], window, 1,
                                 codings.target(in, geometry.activation));
    });
  };
}

GeometryOf<3> volume_geometry(Node& node) {
  node.options(106,
               {"padding", "stride_d", "stride_w", "stride_h", "activation", "dilation_d", "dilation_w", "dilation_h"});
  if (node.is_quantized()) unsupported("quantized tensors are not supported");
  return dilated_geometry<3>(node);
}

// The weights are [depth, height, width, inputs, outputs].
Lowering volume_convolution(Node& node) {
  return [geometry = volume_geometry(node)](const Inputs& in) {
    const Value weights = move_axis(in[1], -1, 0);
    return geometry.activation(convolve(in[0], weights, in[2], geometry.window(in[0].shape(), weights)));
  };
}

// As TRANSPOSE_CONV, with weights [depth, height, width, outputs, inputs].
Lowering transposed_volume_convolution(Node& node) {
  return [geometry = volume_geometry(node)](const Inputs& in) {
    const Value weights = move_axis(in[1], -2, 0);
    return geometry.transposed(in[2], weights, read_dims(in[0]), [&](std::span<const WindowAxis> window) {
      return geometry.activation(convolve_transposed(in[2], weights, in[3], window));
    });
  };
}

Geometry pool_geometry(Node& node) {
  node.options(5, {"padding", "stride_w", "stride_h", "filter_width", "filter_height", "activation"});
  Geometry geometry(node);
  geometry.read(node, &WindowAxis::size, {"filter_height", "filter_width"}, 0);
  return geometry;
}

// Pools and resizing also take 8 or 16 bits that are not quantized, as steps of 1.
Codings level_codings(Node& node) {
  Codings codings = node.codings().required_if_any({0});
  if (!codings && is_narrow(node.input_type(0)))
    codings.inputs[0] = codings.outputs[0] = Coding({{1}, {0}}, node.input_type(0), 0);
  return codings;
}

template <Pooling kind>
Lowering pooling(Node& node) {
  return [geometry = pool_geometry(node), codings = level_codings(node)](const Inputs& in) {
    const Window window = geometry.window(in[0].shape());
    if (codings) return pool(codings.input(in, 0), kind, window, false, codings.target(in, geometry.activation));
    return geometry.activation(pool(in[0], kind, window));
  };
}

Lowering l2_pool(Node& node) {
  return [geometry = pool_geometry(node)](const Inputs& in) {
    return geometry.activation(sqrt(pool(square(in[0]), Pooling::average, geometry.window(in[0].shape()))));
  };
}

// Positions are computed in float32 and in the order of LiteRT, so that "nearest" picks the same pixels.
Lowering resizing(Node& node, Interpolation kind) {
  const bool aligns_corners = node.flag("align_corners");
  const float half = node.flag("half_pixel_centers") ? 0.5F : 0;
  const auto table = [=](int64_t input, int64_t output) {
    const int64_t corner = aligns_corners && output > 1 ? 1 : 0;
    const float step = static_cast<float>(input - corner) / static_cast<float>(output - corner);
    return resampling(input, output, {kind}, [&](float index) {
      const float position = (index + half) * step;
      return kind == Interpolation::linear ? position - half : aligns_corners ? std::round(position) : position;
    });
  };
  return [table, codings = level_codings(node)](const Inputs& in) {
    const std::vector<int64_t> sizes = read_integers(in[1], 2);
    const Resampling rows = table(in[0].size(1), sizes[0]);
    const Resampling columns = table(in[0].size(2), sizes[1]);
    return codings ? resize(codings.input(in, 0), rows, columns, codings.target(in)) : resize(in[0], rows, columns);
  };
}

Lowering resize_bilinear(Node& node) {
  // The second input has replaced the first two.
  node.options(15, {"new_height", "new_width", "align_corners", "half_pixel_centers"});
  return resizing(node, Interpolation::linear);
}

Lowering resize_nearest(Node& node) {
  node.options(74, {"align_corners", "half_pixel_centers"});
  return resizing(node, Interpolation::nearest);
}

}  // namespace

Operators window_operators() {
  const Operators all{
      {"AVERAGE_POOL_2D", 1, 1, pooling<Pooling::average>},
      {"CONV_2D", 2, 3, convolution},
      {"CONV_3D", 2, 3, volume_convolution},
      {"CONV_3D_TRANSPOSE", 3, 4, transposed_volume_convolution},
      {"DEPTHWISE_CONV_2D", 2, 3, depthwise_convolution},
      {"L2_POOL_2D", 1, 1, l2_pool},
      {"MAX_POOL_2D", 1, 1, pooling<Pooling::max>},
      {"RESIZE_BILINEAR", 2, 2, resize_bilinear},
      {"RESIZE_NEAREST_NEIGHBOR", 2, 2, resize_nearest},
      {"TRANSPOSE_CONV", 3, 4, transposed_convolution},
  };
  return each(in_float32, all);
}

}  // namespace tercel::tflite

// MediaPipe's custom operators. Their options are a C struct of int32, which starts with the padding and the strides.
#include <array>
#include <cmath>
#include <cstring>

#include "base/arithmetic.hpp"
#include "import/numbers.hpp"
#include "import/padding.hpp"
#include "import/rearrange.hpp"
#include "import/tflite/node.hpp"

namespace tercel::tflite {
namespace {

int32_t field(const Node& node, size_t index) {
  const std::span<const std::byte> bytes = node.custom_options();
  int32_t value = 0;
  if (bytes.size() < (index + 1) * sizeof value)
    invalid_model("the options are too short, at ", bytes.size(), " bytes");
  std::memcpy(&value, &bytes[index * sizeof value], sizeof value);
  return value;
}

struct Geometry {
  explicit Geometry(const Node& node) : is_same(field(node, 0) == 1) {
    if (!is_same && field(node, 0) != 2) unsupported("padding ", field(node, 0), " is not one of 1, 2");
    if (node.is_quantized()) unsupported("quantized tensors are not supported");
    for (int i = 0; i < 2; ++i) window[i].stride = window_number("the stride", field(node, 2 - i));
  }

  bool is_same;
  Window window;
};

Value as_image(Value x) {
  if (x.rank() != 4) invalid_model("expected an image of rank 4, got ", x.shape());
  return x;
}

Lowering transposed_convolution(Node& node) {
  return [geometry = Geometry(node)](const Inputs& in) {
    Window window = geometry.window;
    for (int i = 0; geometry.is_same && i < 2; ++i) {
      const int64_t input = as_image(in[0]).size(1 + i);
      const int64_t output = checked_multiply(input, window[i].stride);
      window[i].size = window_number("the filter size", in[1].size(1 + i));
      pad_same(window[i], output);
      crop_to(window[i], input, output);
    }
    return convolve_transposed(in[0], in[1], in[2], window);
  };
}

Geometry pool_geometry(const Node& node) {
  Geometry geometry(node);
  for (int i = 0; i < 2; ++i) geometry.window[i].size = window_number("the filter size", field(node, 4 - i));
  if (field(node, 5) != 0) unsupported("a fused activation is not supported");
  return geometry;
}

// These two broadcast against the taps of all windows: [batch, rows, window's rows, columns, window's columns,
// channels].
Value for_each_tap(Value image) { return unsqueeze(as_image(image), {2, 4}); }
Value tap_numbers(Builder& builder, const Window& window) {
  return reshape(counting(builder, window[0].size * window[1].size, DType::float32),
                 {window[0].size, 1, window[1].size, 1});
}

// The second output numbers the first tap that has the largest value.
Lowering pool_with_places(Node& node) {
  if (node.output_count() != 2) invalid_model("expected 2 outputs");
  return [geometry = pool_geometry(node), type = node.output_type(1)](const Inputs& in) {
    Window window = geometry.window;
    for (int i = 0; geometry.is_same && i < 2; ++i) pad_same(window[i], as_image(in[0]).size(1 + i));
    const auto& [rows, columns] = window;
    const Value largest = pool(in[0], Pooling::max, window);
    const Value padded = pad(in[0], {0, rows.before, columns.before, 0}, {0, rows.after, columns.after, 0}, -INFINITY);
    const Value taps = windows(windows(padded, 2, columns.size, columns.stride), 1, rows.size, rows.stride);
    const Value places = select(equal(taps, for_each_tap(largest)), tap_numbers(in.builder, window), INFINITY);
    return std::vector{largest, cast(squeeze(reduce(places, Reduction::min, {2, 4}), {2, 4}), type)};
  };
}

// Each value goes to the tap of its window that the second input numbers, and the other taps are 0.
Lowering unpool(Node& node) {
  const Window window = pool_geometry(node).window;
  if (window[0].stride != window[0].size || window[1].stride != window[1].size) {
    unsupported("strides other than the filter's size are not supported");
  }
  return [window](const Inputs& in) {
    const Value x = in[0];
    if (in[1].shape() != x.shape()) invalid_model("the indices ", in[1].shape(), " do not fit ", x.shape());
    const Value places = for_each_tap(apply(Op::floor, cast(in[1], DType::float32)));
    const Value taps = select(equal(places, tap_numbers(in.builder, window)), for_each_tap(x), 0.0);
    return reshape(taps, {x.size(0), x.size(1) * window[0].size, x.size(2) * window[1].size, x.size(3)});
  };
}

}  // namespace

Operators mediapipe_operators() {
  return {
      {"custom Convolution2DTransposeBias", 3, 3, transposed_convolution},
      {"custom MaxPoolingWithArgmax2D", 1, 1, pool_with_places},
      {"custom MaxUnpooling2D", 2, 2, unpool},
  };
}

}  // namespace tercel::tflite

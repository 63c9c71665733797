#include "support/networks.hpp"

#include <array>

namespace tercel::test {
namespace {

int64_t channels(const Sketch& sketch, Slot x) { return sketch.shape(x).back(); }

Slot u_level(Sketch& sketch, Slot x, int64_t width, int levels_below) {
  static constexpr std::array<WindowAxis, 2> halving = {{{2, 2}, {2, 2}}};
  x = conv(sketch, x, width, 3);
  if (levels_below == 0) return x;
  Slot y = sketch.call("pool", [](Value v) { return pool(v, Pooling::max, halving); }, x);
  y = u_level(sketch, y, 2 * width, levels_below - 1);
  y = sketch.call(
      "up", [](Value v, Value w) { return convolve_transposed(v, w, {}, halving); }, y,
      sketch.weights({width, 2, 2, 2 * width}, 2 * width));
  return conv(sketch, sketch.joined({x, y}, 3), width, 3);
}

}  // namespace

Slot conv(Sketch& sketch, Slot x, int64_t outputs, int64_t size, int64_t stride, int64_t groups) {
  const int64_t depth = channels(sketch, x) / groups;
  const WindowAxis axis{size, stride, 1, size / 2, size / 2};
  const auto lower = [=](Value v, Value w, Value b) {
    return max(convolve(v, w, b, std::array{axis, axis}, groups), 0.0);
  };
  const Slot weights = sketch.weights({outputs, size, size, depth}, size * size * depth);
  return sketch.call("conv", lower, x, weights, sketch.weights({outputs}, 12));
}

Slot mobile_net(Sketch& sketch, Slot image) {
  Slot x = conv(sketch, image, 16, 3, 2);
  for (const int64_t width : {16, 24, 24, 32, 32, 32, 64, 64}) {
    const bool keeps_shape = width == channels(sketch, x);
    const int64_t expanded = 4 * channels(sketch, x);
    const Slot y =
        conv(sketch, conv(sketch, conv(sketch, x, expanded, 1), expanded, 3, keeps_shape ? 1 : 2, expanded), width, 1);
    x = keeps_shape ? sketch.sum(x, y) : y;
  }
  const auto classify = [](Value v, Value w) { return softmax(matmul(reduce(v, Reduction::mean, {1, 2}), w), -1); };
  return sketch.call("classify", classify, x, sketch.weights({64, 10}, 64));
}

Slot res_net(Sketch& sketch, Slot image) {
  Slot x = conv(sketch, image, 16, 7, 2);
  for (const int64_t width : {16, 32, 32, 64, 64}) {
    const int64_t stride = width / channels(sketch, x);
    const Slot y = conv(sketch, conv(sketch, x, width, 3, stride), width, 3);
    x = sketch.sum(stride == 1 ? x : conv(sketch, x, width, 1, stride), y);
  }
  return x;
}

Slot u_net(Sketch& sketch, Slot image) { return conv(sketch, u_level(sketch, image, 8, 3), 2, 1); }

}  // namespace tercel::test

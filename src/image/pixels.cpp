#include "image/pixels.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.hpp"
#include "graph/ops.hpp"
#include "import/resampling.hpp"

namespace tercel {
namespace {

// The shares of red and blue in luminance.
struct Luma {
  double red;
  double blue;
  double green() const { return 1 - red - blue; }
};
constexpr Luma bt601{0.299, 0.114};
constexpr Luma bt709{0.2126, 0.0722};

Value one_plane(Value rows) { return reshape(rows, {1, rows.size(0), rows.size(1), 1}); }
Value reversed_channels(Value pixels) { return slice(pixels, 3, 2, 3, -1); }

Planes yuv_planes(Value luma, Value chroma) {
  const Dims expected{(luma.size(0) + 1) / 2, (luma.size(1) + 1) / 2, 2};
  if (chroma.shape() != expected) {
    invalid_argument("a Y plane of ", luma.shape(), " needs a UV plane of ", expected, ", not ", chroma.shape());
  }
  return {one_plane(luma), reshape(move_axis(chroma, 2, 0), {2, expected[0], expected[1], 1})};
}

// `spanned` is how many of the `input` elements the picture covers: the last colour of an odd size hangs over.
Resampling bilinear(int64_t input, double spanned, int64_t output, bool antialias) {
  const double step = spanned / static_cast<double>(output);
  const Filter filter{
      .kind = Interpolation::linear, .exclude_outside = true, .widening = antialias ? std::max(step, 1.0) : 1};
  return resampling(input, output, filter, [=](float index) { return (index + 0.5) * step - 0.5; });
}

// Shrinking by a whole odd factor meets the rows' centres, so the rows beside them need not be read.
Resampling without_idle_taps(Resampling rows) {
  bool only_picks = rows.taps == 2;
  for (size_t i = 1; only_picks && i < rows.weights.size(); i += 2) only_picks = rows.weights[i] == 0;
  return only_picks ? Resampling{.first = std::move(rows.first)} : std::move(rows);
}

Value from_yuv(Value luma, Value chroma, const ImageOptions& options) {
  const bool is_full = options.yuv == YuvRange::bt601_full;
  const Value grey = is_full ? luma : (luma - 16.0) * (255.0 / 219);
  if (!chroma) return clamp(grey, 0.0, 255.0);
  const Luma shares = options.yuv == YuvRange::bt709 ? bt709 : bt601;
  const double blue = 2 * (1 - shares.blue) * (is_full ? 1 : 255.0 / 224);
  const double red = 2 * (1 - shares.red) * (is_full ? 1 : 255.0 / 224);
  std::array by_u{0.0, -blue * shares.blue / shares.green(), blue};
  std::array by_v{red, -red * shares.red / shares.green(), 0.0};
  if (options.model_takes_bgr) {
    std::ranges::reverse(by_u);
    std::ranges::reverse(by_v);
  }
  // Each colour is a plane, so that vectors run along the rows.
  const Value centred = chroma - 128.0;
  const auto term = [&](int64_t plane, std::span<const double> weights) {
    return slice(centred, 0, plane, 1) * luma.builder().reals(weights, {3, 1, 1, 1});
  };
  return transpose(clamp(grey + term(0, by_u) + term(1, by_v), 0.0, 255.0), {3, 1, 2, 0});
}

}  // namespace

Planes planes_of(std::span<const Value> frame, PixelFormat format) {
  const Value x = frame[0];
  if (x.count() == 0) invalid_argument("the frame ", x.shape(), " is empty");
  if (format == PixelFormat::grey) return {one_plane(x)};
  if (format == PixelFormat::nv12_planes) return yuv_planes(x, frame[1]);
  if (format == PixelFormat::nv12) {
    if (x.size(0) % 3 != 0 || x.size(1) % 2 != 0) {
      invalid_argument("an NV12 frame is [height * 3 / 2, width] for an even height and width, not ", x.shape());
    }
    const int64_t half = x.size(0) / 3;
    return yuv_planes(slice(x, 0, 0, 2 * half), reshape(slice(x, 0, 2 * half, half), {half, -1, 2}));
  }
  const Value pixels = reshape(x, {1, x.size(0), x.size(1), 3});
  return {format == PixelFormat::bgr ? reversed_channels(pixels) : pixels};
}

Value resized_pixels(const Planes& planes, const Dims& shape, bool is_channels_last, const ImageOptions& options) {
  const auto resized = [&](Value x, double density) {
    const auto along = [&](int axis) {
      const double spanned = density * static_cast<double>(planes.main.size(axis));
      return bilinear(x.size(axis), spanned, shape[axis], options.antialias);
    };
    return cast(resize(x, without_idle_taps(along(1)), along(2)), DType::float32);
  };
  const bool wants_colour = shape[3] == 3;
  if (planes.chroma) {
    return from_yuv(resized(planes.main, 1), wants_colour ? resized(planes.chroma, 0.5) : Value(), options);
  }
  if (planes.main.size(3) == 1) return broadcast(resized(planes.main, 1), shape);
  const Value source = wants_colour && options.model_takes_bgr ? reversed_channels(planes.main) : planes.main;
  // Resizing plane by plane spares a transpose but reads the frame three times, which pays unless it shrinks a lot.
  constexpr int64_t large_shrinking = 4;
  if (wants_colour && (is_channels_last || source.size(2) > large_shrinking * shape[2])) return resized(source, 1);
  const Value colours = resized(transpose(source, {3, 1, 2, 0}), 1);
  if (wants_colour) return transpose(colours, {3, 1, 2, 0});
  const auto plane = [&](int64_t index) { return slice(colours, 0, index, 1); };
  return plane(0) * bt601.red + plane(1) * bt601.green() + plane(2) * bt601.blue;
}

}  // namespace tercel

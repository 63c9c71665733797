// Pictures and camera frames as a model's input. Resizing, colour conversion and scaling become steps of the plan.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "tercel/model.hpp"

namespace tercel {
class FrameConversion;
}

namespace [[gnu::visibility("default")]] tercel {

// How a frame is given. Each is uint8, of any size and with any strides.
enum class PixelFormat : uint8_t {
  rgb,          // [height, width, 3]
  bgr,          // [height, width, 3]
  grey,         // [height, width]
  nv12,         // [height * 3 / 2, width]: the rows of Y, and then those of U and V in turn. Both sizes are even.
  nv12_planes,  // Y as [height, width], and one more input after all others: UV as [height / 2, width / 2, 2]
};

// What NV12's numbers mean.
enum class YuvRange : uint8_t {
  bt601,       // Y from 16 to 235, as OpenCV assumes
  bt709,       // likewise, with the colours of HD video
  bt601_full,  // Y from 0 to 255, as in JPEG
};

// These take the enumerators' names.
PixelFormat pixel_format_named(std::string_view name);
YuvRange yuv_range_named(std::string_view name);

struct ImageOptions {
  PixelFormat format = PixelFormat::rgb;
  YuvRange yuv = YuvRange::bt601;
  // Whether the model wants its channels as blue, green, red. `mean` and `deviation` are in the model's order.
  bool model_takes_bgr = false;
  // Keeps the frame's proportions and centres it between borders whose pixels are `fill`. Otherwise it is stretched.
  bool letterbox = false;
  double fill = 0;
  // The filter is bilinear, on 2x2 pixels as OpenCV's. With this it widens when it shrinks, as Pillow's does.
  bool antialias = false;
  // A pixel of 0 to 255 becomes (pixel - mean) / deviation, which is then quantized if the input is. Each list has one
  // value, one for each channel, or none. With neither, an integer input gets the pixels, and an int8 one 128 less.
  std::vector<double> mean;
  std::vector<double> deviation;
  // The input's shape, where the model leaves it open. A height or a width that stays open is the frame's own.
  std::optional<Dims> shape;
};

// Where a frame lands in the model's input. The point (x, y) of the input, in pixels from its top left corner, shows
// the frame's ((x - left) / scale_x, (y - top) / scale_y).
struct FrameMapping {
  double scale_x = 1;
  double scale_y = 1;
  int64_t left = 0;
  int64_t top = 0;
  // Of the input, with its borders.
  int64_t width = 0;
  int64_t height = 0;
};

// It is immutable: copies are cheap and any thread may use them.
class ImageInput {
 public:
  // Input number `index` must be one picture of 1 or 3 channels, first or last, with or without a batch axis. Throws if
  // it is not, or if the options do not fit it.
  ImageInput(const Model& model, size_t index, const ImageOptions& options = {});

  // The model, with the same ports, except that this input takes frames. It has no signatures.
  const Model& model() const { return model_; }
  // The conversion alone: a model from a frame to what the original input takes.
  const Model& converter() const { return converter_; }
  // For a frame that shows so many pixels.
  FrameMapping mapping(int64_t height, int64_t width) const;

 private:
  std::shared_ptr<const FrameConversion> conversion_;
  Model model_;
  Model converter_;
};

}  // namespace tercel

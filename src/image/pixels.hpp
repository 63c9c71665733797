// Pixel formats, resizing and colour.
#pragma once

#include <span>

#include "graph/builder.hpp"
#include "tercel/image.hpp"

namespace tercel {

// Views of a frame's bytes.
struct Planes {
  // [1, height, width, channels]: red, green and blue, or else grey or Y.
  Value main;
  // U and V as [2, height / 2, width / 2, 1], or none.
  Value chroma;
};

// Throws if the sizes do not suit the format.
Planes planes_of(std::span<const Value> frame, PixelFormat format);
// float32 `shape`, which is [1, height, width, 1 or 3]: grey, or colours in the model's order, from 0 to 255. Colours
// are converted after resizing, when there are usually far fewer pixels. `is_channels_last` only tells which order in
// memory would serve the model.
Value resized_pixels(const Planes& planes, const Dims& shape, bool is_channels_last, const ImageOptions& options);

}  // namespace tercel

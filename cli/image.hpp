// Pictures as a model's input.
#pragma once

#include <string>
#include <string_view>

#include "tercel/tercel.hpp"

namespace tercel::cli {

bool has_scaling(const ImageOptions& options);

struct FittedImage {
  Tensor tensor;
  // What was done to the picture, for the user to check.
  std::string treatment;
};

// Decodes a picture, and fits it to the model's input number `index`.
FittedImage decode_image(std::string_view content, const Model& model, size_t index, const ImageOptions& options);

}  // namespace tercel::cli

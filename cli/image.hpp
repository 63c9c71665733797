// Pictures as a model's input.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tercel/tercel.hpp"

namespace tercel::cli {

// A pixel of 0 to 255 becomes (pixel - mean) / deviation. Each list has one value, one for each channel, or none.
struct Scaling {
  std::vector<double> mean;
  std::vector<double> deviation;

  bool is_given() const { return !mean.empty() || !deviation.empty(); }
};

struct FittedImage {
  Tensor tensor;
  // What was done to the picture, for the user to check.
  std::string treatment;
};

// Decodes a picture, and fits it to `shape`. A size of -1 there takes the picture's own.
FittedImage decode_image(std::string_view content, const Port& port, const Dims& shape, const Scaling& scaling);

}  // namespace tercel::cli

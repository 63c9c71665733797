#include "image.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <memory>

#include "format.hpp"
#include "tensor/element.hpp"
#include "values.hpp"

#define STB_IMAGE_IMPLEMENTATION
#define STBI_FAILURE_USERMSG
#define STBI_NO_STDIO
#define STBI_ONLY_BMP
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#if __has_include(<stb/stb_image.h>)
#include <stb/stb_image.h>
#else
#include <stb_image.h>
#endif

namespace tercel::cli {
namespace {

// Rows of pixels, with each pixel's channels side by side.
struct Picture {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  std::vector<double> values;
};

// Which of an input's axes are a picture's. The width's follows the height's.
struct Axes {
  int channel;
  int height;
};

Axes picture_axes(const Port& port, const Dims& shape) {
  const int rank = shape.rank();
  if (rank == 3 || (rank == 4 && (shape[0] == 1 || shape[0] == -1))) {
    const Axes first{.channel = rank - 3, .height = rank - 2};
    const Axes last{.channel = rank - 1, .height = rank - 3};
    // Converted models often break their format's convention, so that only settles a tie.
    const bool usually_last = port.layout == Layout::channels_last;
    for (const Axes axes : {usually_last ? last : first, usually_last ? first : last}) {
      if (shape[axes.channel] == 1 || shape[axes.channel] == 3) return axes;
    }
  }
  reject("the shape {} is not that of one grey or RGB picture; give a .npy file", describe(shape));
}

// Feeds the decoder. Given plain memory, it would take the missing part of a truncated file for black.
struct Source {
  std::string_view rest;
  bool exhausted = false;

  static int read(void* self, char* data, int size) {
    auto& source = *static_cast<Source*>(self);
    source.exhausted |= source.rest.empty();
    const auto count = static_cast<int>(source.rest.copy(data, size));
    skip(self, count);
    return count;
  }
  static void skip(void* self, int size) {
    std::string_view& rest = static_cast<Source*>(self)->rest;
    rest.remove_prefix(std::min<size_t>(size, rest.size()));
  }
  static int at_end(void* self) { return static_cast<Source*>(self)->rest.empty() ? 1 : 0; }
};

Picture decode(std::string_view content, int channels) {
  Source source{content};
  const stbi_io_callbacks callbacks{Source::read, Source::skip, Source::at_end};
  int width = 0;
  int height = 0;
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> pixels(
      stbi_load_from_callbacks(&callbacks, &source, &width, &height, nullptr, channels), stbi_image_free);
  if (!pixels || source.exhausted || width == 0 || height == 0) {
    reject("this is not a readable JPEG, PNG or BMP picture ({}), and its name does not end in .npy",
           pixels || source.exhausted ? "it is truncated or empty" : stbi_failure_reason());
  }
  return {height, width, channels, {pixels.get(), pixels.get() + int64_t{height} * width * channels}};
}

// Resamples the rows to `width` pixels and transposes, so that two calls resize a picture. The filter is bilinear, and
// widens when it shrinks so that every pixel counts.
Picture resample_and_transpose(const Picture& from, int64_t width) {
  Picture to{width, from.height, from.channels, std::vector<double>(Dims{width, from.height, from.channels}.count())};
  const double step = static_cast<double>(from.width) / static_cast<double>(width);
  const double radius = std::max(step, 1.0);
  for (int64_t x = 0; x < width; ++x) {
    const double centre = (static_cast<double>(x) + 0.5) * step - 0.5;
    const int64_t first = std::max<int64_t>(std::llround(centre - radius), 0);
    const int64_t last = std::min<int64_t>(std::llround(centre + radius), from.width - 1);
    const std::span column(&to.values[x * to.width * to.channels], to.width * to.channels);
    double total = 0;
    for (int64_t tap = first; tap <= last; ++tap) {
      const double weight = std::max(radius - std::abs(static_cast<double>(tap) - centre), 0.0);
      total += weight;
      for (int64_t y = 0; y < from.height; ++y) {
        for (int64_t c = 0; c < from.channels; ++c) {
          column[y * from.channels + c] += weight * from.values[(y * from.width + tap) * from.channels + c];
        }
      }
    }
    for (double& value : column) value /= total;
  }
  return to;
}

// Scales the pixels to what the port stores, and says how.
std::string scale(Picture& picture, const Port& port, Scaling scaling) {
  const Quantization& quantization = port.quantization;
  const bool quantize = scaling.is_given() && !is_float(port.type) && !quantization.scales.empty();
  if (quantize && quantization.scales.size() > 1) reject("the input is quantized per channel; give a .npy file");
  // Unless told otherwise, an 8-bit input takes the pixels over its whole range.
  if (scaling.mean.empty()) scaling.mean = {port.type == DType::int8 && !scaling.is_given() ? 128.0 : 0.0};
  if (scaling.deviation.empty()) scaling.deviation = {1};
  for (const auto* list : {&scaling.mean, &scaling.deviation}) {
    if (list->size() != 1 && std::ssize(*list) != picture.channels) {
      reject("--mean and --std take one value or one for each of {} channel(s), not {}", picture.channels,
             list->size());
    }
    if (!std::ranges::all_of(*list, [](double value) { return std::isfinite(value); })) {
      reject("--mean and --std must be finite");
    }
  }
  if (std::ranges::count(scaling.deviation, 0) > 0) reject("--std must not be 0");

  const double step = quantize ? quantization.scales[0] : 1;
  const double zero = quantize ? static_cast<double>(quantization.zero_points.at(0)) : 0;
  for (size_t i = 0; i < picture.values.size(); ++i) {
    const double centred = picture.values[i] - scaling.mean[i % scaling.mean.size()];
    picture.values[i] = centred / scaling.deviation[i % scaling.deviation.size()] / step + zero;
  }
  return fmt::format("(pixel - {:g}) / {:g}{}", fmt::join(scaling.mean, ","), fmt::join(scaling.deviation, ","),
                     quantize ? fmt::format(", quantized with scale {:g} and zero point {:g}", step, zero) : "");
}

std::vector<double> channels_first(const Picture& picture) {
  std::vector<double> planes;
  for (int64_t channel = 0; channel < picture.channels; ++channel) {
    for (size_t i = channel; i < picture.values.size(); i += picture.channels) planes.push_back(picture.values[i]);
  }
  return planes;
}

}  // namespace

FittedImage decode_image(std::string_view content, const Port& port, const Dims& shape, const Scaling& scaling) {
  const Axes axes = picture_axes(port, shape);
  const Picture original = decode(content, static_cast<int>(shape[axes.channel]));
  Dims fitted = shape;
  int64_t& height = fitted[axes.height];
  int64_t& width = fitted[axes.height + 1];
  if (height < 0) height = original.height;
  if (width < 0) width = original.width;
  if (fitted[0] < 0) fitted[0] = 1;
  if (fitted.count() == 0) reject("a picture cannot have the empty shape {}", describe(fitted));

  Picture picture = resample_and_transpose(resample_and_transpose(original, width), height);
  const std::string formula = scale(picture, port, scaling);
  return {tensor_of(port.type, fitted, axes.channel < axes.height ? channels_first(picture) : picture.values),
          fmt::format("{}x{} as {}x{} {}, scaled as {}", original.width, original.height, width, height,
                      picture.channels == 1 ? "grey" : "RGB", formula)};
}

}  // namespace tercel::cli

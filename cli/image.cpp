#include "image.hpp"

#include <fmt/ranges.h>

#include <memory>

#include "format.hpp"
#include "tensor/element.hpp"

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

// As a frame of RGB.
Tensor decode(std::string_view content) {
  constexpr int channels = 3;
  Source source{content};
  const stbi_io_callbacks callbacks{Source::read, Source::skip, Source::at_end};
  int width = 0;
  int height = 0;
  const std::shared_ptr<stbi_uc> pixels(
      stbi_load_from_callbacks(&callbacks, &source, &width, &height, nullptr, channels), stbi_image_free);
  if (!pixels || source.exhausted || width == 0 || height == 0) {
    reject("this is not a readable JPEG, PNG or BMP picture ({}), and its name does not end in .npy",
           pixels || source.exhausted ? "it is truncated or empty" : stbi_failure_reason());
  }
  const TensorDesc desc{.type = DType::uint8, .shape = {height, width, channels}};
  return Tensor::import(Device::cpu(), desc, {pixels.get(), static_cast<size_t>(desc.shape.count()), pixels});
}

std::string describe_scaling(const Port& port, const ImageOptions& options) {
  const auto list = [](const std::vector<double>& values, double usual) {
    return fmt::format("{:g}", fmt::join(values.empty() ? std::vector{usual} : values, ","));
  };
  const bool is_scaled = has_scaling(options);
  std::string formula =
      fmt::format("(pixel - {}) / {}", list(options.mean, port.type == DType::int8 && !is_scaled ? 128 : 0),
                  list(options.deviation, 1));
  const Quantization& grid = port.quantization;
  if (!is_scaled || is_float(port.type) || grid.scales.empty()) return formula;
  return fmt::format("{}, quantized with scale {:g} and zero point {}", formula, grid.scales[0],
                     grid.zero_points.at(0));
}

std::string describe_fit(const Tensor& picture, const Tensor& input, const FrameMapping& place,
                         const ImageOptions& options) {
  const bool is_grey = input.shape().count() == place.width * place.height;
  const char* colours = options.model_takes_bgr ? "BGR" : "RGB";
  const std::string box = fmt::format(", letterboxed at scale {:g},{:g} and offset {},{}", place.scale_x, place.scale_y,
                                      place.left, place.top);
  return fmt::format("{}x{} as {}x{} {}{}", picture.shape()[1], picture.shape()[0], place.width, place.height,
                     is_grey ? "grey" : colours, options.letterbox ? box : "");
}

}  // namespace

bool has_scaling(const ImageOptions& options) { return !options.mean.empty() || !options.deviation.empty(); }

FittedImage decode_image(std::string_view content, const Model& model, size_t index, const ImageOptions& options) {
  const ImageInput input(model, index, options);
  const Tensor picture = decode(content);
  // On one device, so that all others are given the same numbers.
  Session converter(input.converter(), {Device::cpu(), 1, Precision::exact});
  converter.bind_input(0, picture);
  converter.run();
  const FrameMapping place = input.mapping(picture.shape()[0], picture.shape()[1]);
  return {converter.output(0),
          fmt::format("{}, scaled as {}", describe_fit(picture, converter.output(0), place, options),
                      describe_scaling(model.inputs()[index], options))};
}

}  // namespace tercel::cli

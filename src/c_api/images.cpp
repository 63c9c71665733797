#include "c_api/handles.hpp"

using namespace tercel;
using namespace tercel::c_api;

struct tercel_image_input final : Handle {
  explicit tercel_image_input(ImageInput made)
      : input(std::move(made)), model(input.model()), converter(input.converter()) {}
  ImageInput input;
  tercel_model model;
  tercel_model converter;
};

namespace {

std::vector<double> per_channel(const double (&values)[3], size_t count) {
  if (count > std::size(values)) invalid_argument("a mean or a deviation has at most 3 values, not ", count);
  return {values, values + count};
}

ImageOptions image_options(const tercel_image_options& given) {
  ImageOptions options{.model_takes_bgr = given.model_takes_bgr,
                       .letterbox = given.letterbox,
                       .fill = given.fill,
                       .antialias = given.antialias,
                       .mean = per_channel(given.mean, given.mean_count),
                       .deviation = per_channel(given.deviation, given.deviation_count)};
  if (given.format) options.format = pixel_format_named(given.format);
  if (given.yuv) options.yuv = yuv_range_named(given.yuv);
  if (given.shape.rank != 0) options.shape = from_c(given.shape);
  return options;
}

}  // namespace

tercel_status tercel_image_input_create(const tercel_model* model, size_t index, const tercel_image_options* options,
                                        tercel_image_input** input) {
  return making(input, [&] {
    return ImageInput(required(model, "model").model, index, options ? image_options(*options) : ImageOptions());
  });
}

const tercel_model* tercel_image_input_model(const tercel_image_input* input) {
  return input ? &input->model : nullptr;
}
const tercel_model* tercel_image_input_converter(const tercel_image_input* input) {
  return input ? &input->converter : nullptr;
}

tercel_status tercel_image_input_mapping(const tercel_image_input* input, int64_t height, int64_t width,
                                         tercel_frame_mapping* mapping) {
  return giving(mapping, [&] {
    const FrameMapping found = required(input, "input").input.mapping(height, width);
    return tercel_frame_mapping{found.scale_x, found.scale_y, found.left, found.top, found.width, found.height};
  });
}

#include "image/conversion.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/error.hpp"
#include "graph/ops_quantized.hpp"
#include "image/pixels.hpp"
#include "tensor/element.hpp"

namespace tercel {
namespace {

Port frame_port(std::string name, const Dims& shape, const Dims& default_shape) {
  return {.name = std::move(name),
          .type = DType::uint8,
          .shape = shape,
          .default_shape = default_shape,
          .size_names = std::vector<std::string>(shape.rank())};
}

// Of the frame's `size`, at `scale`, in an input of `limit`.
int64_t shown_size(int64_t size, double scale, int64_t limit) {
  return std::clamp<int64_t>(std::llround(static_cast<double>(size) * scale), 1, limit);
}

double ratio(int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); }

}  // namespace

FrameConversion::FrameConversion(Port port, ImageOptions options)
    : port_(std::move(port)), options_(std::move(options)) {
  if (is_coded(port_.type) || port_.type == DType::boolean) invalid_argument("a picture cannot be ", port_.type);
  settle_shape();
  settle_scaling();
}

void FrameConversion::settle_shape() {
  if (options_.shape) {
    const auto fits = [](int64_t declared, int64_t size) { return declared < 0 || declared == size; };
    if (port_.shape && !std::ranges::equal(*port_.shape, *options_.shape, fits)) {
      invalid_argument("expected ", port_.type, *port_.shape, ", got ", port_.type, *options_.shape);
    }
    port_.shape = options_.shape;
  }
  if (!port_.shape) invalid_argument("the model declares no shape, so one must be given");
  Dims& shape = *port_.shape;
  const int rank = shape.rank();
  const auto has_channels = [&](int axis) { return shape[axis] == 1 || shape[axis] == 3; };
  const bool is_one = rank == 3 || (rank == 4 && (shape[0] == 1 || shape[0] < 0));
  if (!is_one || !(has_channels(rank - 3) || has_channels(rank - 1)) || std::ranges::count(shape, 0) > 0) {
    invalid_argument("the shape ", shape, " is not that of one grey or RGB picture");
  }
  // Converted models often break their format's convention, so that only settles a tie.
  is_channels_last_ = has_channels(rank - 1) && (port_.layout == Layout::channels_last || !has_channels(rank - 3));
  if (rank == 4) shape[0] = 1;
  channels_ = shape[is_channels_last_ ? rank - 1 : rank - 3];
  height_ = shape[is_channels_last_ ? rank - 3 : rank - 2];
  width_ = shape[is_channels_last_ ? rank - 2 : rank - 1];
  port_.size_names.resize(rank);
  port_.default_shape = shape;
  for (int64_t& size : port_.default_shape) size = size < 0 ? 2 : size;
}

void FrameConversion::settle_scaling() {
  const bool is_given = !options_.mean.empty() || !options_.deviation.empty();
  if (options_.mean.empty()) options_.mean = {port_.type == DType::int8 && !is_given ? 128.0 : 0.0};
  if (options_.deviation.empty()) options_.deviation = {1};
  for (std::vector<double>* list : {&options_.mean, &options_.deviation}) {
    if (list->size() == 1) list->resize(channels_, double{list->front()});
    if (std::ssize(*list) != channels_) {
      invalid_argument("the mean and the deviation take one value or one for each of ", channels_, " channel(s), not ",
                       list->size());
    }
    if (!std::ranges::all_of(*list, [](double value) { return std::isfinite(value); })) {
      invalid_argument("the mean and the deviation must be finite");
    }
  }
  if (std::ranges::count(options_.deviation, 0) > 0) invalid_argument("the deviation must not be 0");
  if (!(options_.fill >= 0 && options_.fill <= 255)) invalid_argument("the fill must be from 0 to 255");

  const Quantization& grid = port_.quantization;
  const bool quantizes = is_given && !is_float(port_.type) && !grid.scales.empty();
  if (quantizes && grid.scales.size() > 1) unsupported("a picture cannot be quantized for each channel");
  if (quantizes) check_scale(grid.scales[0]);
  if (quantizes && !grid.zero_points.empty()) zero_point_ = grid.zero_points[0];
  for (const double deviation : options_.deviation)
    factors_.push_back(1 / deviation / (quantizes ? grid.scales[0] : 1));
}

std::vector<Port> FrameConversion::frame_ports() const {
  const auto even = [](int64_t size) { return size < 0 ? 2 : size + size % 2; };
  const int64_t height = even(height_);
  const int64_t width = even(width_);
  switch (options_.format) {
    case PixelFormat::grey: return {frame_port(port_.name, {-1, -1}, {height, width})};
    case PixelFormat::nv12: return {frame_port(port_.name, {-1, -1}, {height / 2 * 3, width})};
    case PixelFormat::nv12_planes:
      return {frame_port(port_.name, {-1, -1}, {height, width}),
              frame_port(port_.name + "/uv", {-1, -1, 2}, {height / 2, width / 2, 2})};
    default: return {frame_port(port_.name, {-1, -1, 3}, {height, width, 3})};
  }
}

FrameMapping FrameConversion::mapping(int64_t height, int64_t width) const {
  if (height < 1 || width < 1) invalid_argument("a frame cannot be ", width, "x", height);
  FrameMapping place{.width = width_ < 0 ? width : width_, .height = height_ < 0 ? height : height_};
  const double scale = std::min(ratio(place.width, width), ratio(place.height, height));
  const int64_t shown_width = options_.letterbox ? shown_size(width, scale, place.width) : place.width;
  const int64_t shown_height = options_.letterbox ? shown_size(height, scale, place.height) : place.height;
  place.scale_x = ratio(shown_width, width);
  place.scale_y = ratio(shown_height, height);
  place.left = (place.width - shown_width) / 2;
  place.top = (place.height - shown_height) / 2;
  return place;
}

Value FrameConversion::scaled(Value pixels) const {
  Builder& builder = pixels.builder();
  const auto unless_all = [&](double neutral, Op op, const std::vector<double>& list) {
    if (std::ranges::count(list, neutral) == channels_) return pixels;
    const bool is_uniform = std::ranges::count(list, list[0]) == channels_;
    return apply(op, pixels, is_uniform ? Operand(list[0]) : builder.reals(list, {1, 1, 1, channels_}));
  };
  pixels = unless_all(0, Op::subtract, options_.mean);
  pixels = unless_all(1, Op::multiply, factors_);
  if (is_float(port_.type)) return cast(pixels, port_.type);
  const Grid grid{builder.scalar(1, DType::float32), builder.scalar(static_cast<double>(zero_point_), port_.type)};
  return quantize_steps(pixels, {grid});
}

Value FrameConversion::with_borders(Value picture, const FrameMapping& place) const {
  const Value fill = scaled(broadcast(picture.builder().scalar(options_.fill, DType::float32), {1, 1, 1, 1}));
  const auto widen = [&](int axis, int64_t before, int64_t size) {
    const auto border = [&](int64_t length) {
      Dims shape = picture.shape();
      shape[axis] = length;
      return broadcast(fill, shape);
    };
    const int64_t after = size - before - picture.size(axis);
    if (before + after > 0) picture = concat(std::array{border(before), picture, border(after)}, axis);
  };
  widen(2, place.left, place.width);
  widen(1, place.top, place.height);
  return picture;
}

Value FrameConversion::lower(std::span<const Value> frame) const {
  const Planes planes = planes_of(frame, options_.format);
  const int64_t height = planes.main.size(1);
  const int64_t width = planes.main.size(2);
  const FrameMapping place = mapping(height, width);
  const Dims shown{1, shown_size(height, place.scale_y, place.height), shown_size(width, place.scale_x, place.width),
                   channels_};
  Value picture = with_borders(scaled(resized_pixels(planes, shown, is_channels_last_, options_)), place);
  if (!is_channels_last_) picture = move_axis(picture, 3, 1);
  return reshape(picture, picture.shape().slice(4 - port_.default_shape.rank(), 4));
}

}  // namespace tercel

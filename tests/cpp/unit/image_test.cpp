// Frames as inputs. tests/python checks the pixels themselves against other libraries.
#include "tercel/image.hpp"

#include <gtest/gtest.h>

#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/sketch.hpp"
#include "tercel/inspect.hpp"

namespace tercel::test {
namespace {

Model model_taking(const Dims& shape, DType type = DType::float32) {
  Sketch sketch;
  const Slot picture = sketch.input(tensor_of(shape, Numbers(shape.count()), type));
  sketch.output(sketch.call("halve", [](Value x) { return cast(x, DType::float32) * 0.5; }, picture));
  return sketch.model();
}

// Of random bytes, with gaps between its rows and perhaps its pixels, and perhaps mirrored.
Tensor random_plane(Random& random, const Dims& shape) {
  TensorDesc desc{.type = DType::uint8, .shape = shape, .strides = Dims::filled(shape.rank(), 1)};
  desc.strides[1] = shape.count() / shape[0] / shape[1] + random.pick({0, 0, 1, 20});
  desc.strides[0] = shape[1] * desc.strides[1] + random.pick({0, 5});
  for (const int axis : {0, 1}) {
    if (!random.one_in(5)) continue;
    desc.offset += (shape[axis] - 1) * desc.strides[axis];
    desc.strides[axis] *= -1;
  }
  Numbers bytes(shape.count());
  for (double& byte : bytes) byte = random.below(256);
  Tensor plane(Device::cpu(), desc);
  copy(tensor_of(shape, bytes, DType::uint8), plane);
  return plane;
}

std::vector<Tensor> random_frame(Random& random, PixelFormat format) {
  const int64_t longest = random.pick({3, 20, 90});
  const int64_t height = random.between(1, longest);
  const int64_t width = random.between(1, longest);
  switch (format) {
    case PixelFormat::grey: return {random_plane(random, {height, width})};
    case PixelFormat::nv12: return {random_plane(random, {3 * height, 2 * width})};
    case PixelFormat::nv12_planes:
      return {random_plane(random, {height, width}), random_plane(random, {(height + 1) / 2, (width + 1) / 2, 2})};
    default: return {random_plane(random, {height, width, 3})};
  }
}

class Image : public testing::TestWithParam<Device> {};

TEST_P(Image, AnyFrameGivesWhatTheReferenceConverts) {
  for (int seed = 0; seed < (GetParam().is_host() ? 200 : 6); ++seed) {
    Random random(seed);
    const int64_t channels = random.pick({1, 3, 3});
    const Dims size = random.dims(2, 4, 40);
    const ImageOptions options{
        .format = static_cast<PixelFormat>(random.below(5)),
        .yuv = static_cast<YuvRange>(random.below(3)),
        .model_takes_bgr = random.one_in(2),
        .letterbox = random.one_in(2),
        .fill = 114,
        .antialias = random.one_in(3),
        .mean = channels == 3 ? Numbers{120, 110, 100} : Numbers{},
        .deviation = {60},
        .shape = random.one_in(2) ? Dims{1, channels, size[0], size[1]} : Dims{1, size[0], size[1], channels}};
    const Model model = model_taking(options.shape.value_or(Dims{}));
    const ImageInput input(model, 0, options);
    const std::vector<Tensor> frame = random_frame(random, options.format);
    const std::vector<Tensor> converted = outputs_of(input.converter(), frame, Device::reference());
    EXPECT_TRUE(
        agree(outputs_of(input.model(), frame, GetParam())[0], outputs_of(model, converted, Device::reference())[0]))
        << "seed " << seed;
  }
}

TEST_P(Image, IntegersAreRoundedAndClamped) {
  const Tensor frame = tensor_of({1, 2}, {0, 255}, DType::uint8);
  const auto converted = [&](DType type, const Numbers& deviation) {
    const ImageOptions options{.format = PixelFormat::grey, .deviation = deviation, .shape = Dims{1, 1, 4}};
    return values_of(
        outputs_of(ImageInput(model_taking({1, 1, 4}, type), 0, options).converter(), {frame}, GetParam())[0]);
  };
  EXPECT_EQ(converted(DType::uint8, {}), (Numbers{0, 64, 191, 255}));
  EXPECT_EQ(converted(DType::int8, {}), (Numbers{-128, -64, 63, 127}));
  EXPECT_EQ(converted(DType::int8, {1}), (Numbers{0, 64, 127, 127}));
}

INSTANTIATE_TEST_SUITE_P(Devices, Image, testing::ValuesIn(all_devices()), name_of_test);

TEST(ImageInput, NamesWhatIsWrongWithAFrame) {
  const auto feed = [](PixelFormat format, const std::vector<Dims>& shapes) {
    return [=] {
      const ImageInput input(model_taking({3, 4, 4}), 0, {.format = format, .shape = Dims{3, 4, 4}});
      std::vector<Tensor> planes;
      planes.reserve(shapes.size());
      for (const Dims& shape : shapes) planes.push_back(tensor_of(shape, Numbers(shape.count()), DType::uint8));
      outputs_of(input.model(), planes, Device::cpu());
    };
  };
  EXPECT_TRUE(fails_with("for an even height and width, not [4,4]", feed(PixelFormat::nv12, {{4, 4}})));
  EXPECT_TRUE(
      fails_with("needs a UV plane of [2,2,2], not [2,3,2]", feed(PixelFormat::nv12_planes, {{4, 4}, {2, 3, 2}})));
  EXPECT_TRUE(fails_with("the frame [0,4,3] is empty", feed(PixelFormat::rgb, {{0, 4, 3}})));
  EXPECT_TRUE(fails_with("expected uint8[?,?,3], got uint8[4,4,4]", feed(PixelFormat::bgr, {{4, 4, 4}})));
  EXPECT_TRUE(fails_with("no input number 1", [] { ImageInput(model_taking({3, 4, 4}), 1).model(); }));
}

TEST(Results, AreThoseOfEachNodeInOrder) {
  const ImageInput input(model_taking({1, 1, 2}), 0,
                         {.format = PixelFormat::grey, .mean = {1}, .shape = Dims{1, 1, 2}});
  ASSERT_EQ(result_nodes(input.model()).size(), 2);
  EXPECT_EQ(result_nodes(input.model())[0].type, "image input");
  const std::vector<Tensor> results =
      outputs_of(with_results(input.model(), 0, 2), {tensor_of({1, 2}, {3, 9}, DType::uint8)}, Device::cpu());
  EXPECT_EQ(values_of(results[0]), (Numbers{2, 8}));
  EXPECT_EQ(values_of(results[1]), (Numbers{1, 4}));
  EXPECT_TRUE(fails_with("the model has 2", [&] { with_results(input.model(), 1, 2); }));
}

}  // namespace
}  // namespace tercel::test

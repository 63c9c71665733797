// The CPU's ways round work: that each is taken where it should be, and changes no result.
#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cmath>

#include "support/sketch.hpp"
#include "tensor/element.hpp"

namespace tercel::test {
namespace {

std::span<float> floats_of(const Tensor& tensor) {
  return {static_cast<float*>(tensor.native_handle()), static_cast<size_t>(tensor.shape().count())};
}

// Multiplies 1 by a row of weights that is too large for any cache, and expects those weights. Gives the kernel's name.
std::string kernel_for_weights(const std::function<float(uint16_t)>& weight) {
  const Tensor weights(Device::cpu(), {.shape = {1, 1 << 20}});
  for (size_t i = 0; i < floats_of(weights).size(); ++i) {
    const float x = weight(static_cast<uint16_t>(i));
    floats_of(weights)[i] = std::isnormal(x) ? x : 0;
  }
  const Tensor one = tensor_of({1, 1}, {1});
  Sketch sketch;
  sketch.output(sketch.call(
      "matmul", [](Value a, Value b) { return matmul(a, b); }, sketch.input(one), sketch.constant(weights)));
  Session session = sketch.session();
  const std::string kernel = session.profile(1)[0].kernel;
  EXPECT_TRUE(std::ranges::equal(floats_of(session.output(0)), floats_of(weights))) << kernel;
  return kernel;
}

TEST(NarrowWeights, AreUsedOnlyWhereTheyAreExact) {
  if (Sketch().session().device_description() == "cpu (sse2)") GTEST_SKIP() << "it has no conversions";
  const auto half = [](uint16_t bits) { return static_cast<float>(std::bit_cast<Half>(bits)); };
  EXPECT_EQ(kernel_for_weights(half), "dot 1x1 on float16");
  EXPECT_EQ(kernel_for_weights([](uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16U); }),
            "dot 1x1 on bfloat16");
  for (const float odd_one : {1 + 0x1p-11F, 0x1p16F, 0x1p-25F, 0x1.8p-24F}) {
    EXPECT_EQ(kernel_for_weights([&](uint16_t bits) { return bits == 60'000 ? odd_one : half(bits); }), "dot 1x1")
        << odd_one;
  }
}

Session signal_filter(int64_t length, int64_t taps, int64_t outputs) {
  Sketch sketch;
  const auto filter = [=](Value x, Value weights) {
    return convolve(x, weights, {}, std::array{WindowAxis{.before = taps / 2, .after = taps / 2}});
  };
  sketch.output(
      sketch.call("filter", filter, sketch.input({1, length, 64}), sketch.weights({outputs, taps, 64}, taps * 64)));
  return sketch.session();
}

TEST(Windows, ALongSignalTakesFewerMultipliesThanItsDefinition) {
  for (const int64_t taps : {3, 5, 7}) {
    EXPECT_LT(signal_filter(1200, taps, 64).profile(1)[0].multiplies, 1200 * taps * 64 * 64 * 3 / 5) << taps;
  }
}

TEST(Windows, TapsThatOnlyMeetPaddingCostNothing) {
  EXPECT_EQ(signal_filter(1, 7, 32).profile(1)[0].multiplies, 64 * 32);
}

TEST(Tapes, FollowTheTensorsThatAreBound) {
  const Model model = signal_filter(5, 3, 20).model();
  Random random(0);
  std::array sessions{Session(model, {Device::cpu(), 1}), Session(model, {Device::cpu(), 1})};
  std::vector<Tensor> held;
  for (size_t run = 0; run < 6; ++run) {
    const Tensor input = held.emplace_back(random_tensor(random, {1, 5, 64}));
    const Tensor output = held.emplace_back(Device::cpu(), TensorDesc{.shape = {1, 5, 20}});
    Session& session = sessions[run % 2];
    session.bind_input(0, input);
    session.bind_output(0, output);
    session.run();
    ASSERT_TRUE(agree(output, outputs_of(model, {input}, Device::reference())[0]));
  }
}

TEST(Foldings, AreRepeatedOnlyForTheSameConstants) {
  Sketch sketch;
  int lowerings = 0;
  const Slot x = sketch.input({2, 3});
  const Slot rows =
      sketch.call("rows", [](Value y) { return y.builder().scalar(static_cast<double>(y.size(0)), y.type()); }, x);
  const Slot twice = sketch.call("twice", [&](Value y) { return ++lowerings, y * 2.0; }, rows);
  sketch.output(sketch.call("largest", [](Value a, Value b) { return max(a, b); }, x, twice));
  Session session = sketch.session();
  lowerings = 0;
  for (const Dims& shape : {Dims{2, 4}, Dims{2, 5}, Dims{3, 5}, Dims{3, 6}}) {
    session.bind_input(0, random_tensor(sketch.random(), shape));
    session.run();
    EXPECT_EQ(floats_of(session.output(0))[0], static_cast<float>(2 * shape[0]));
  }
  EXPECT_EQ(lowerings, 2);
}

}  // namespace
}  // namespace tercel::test

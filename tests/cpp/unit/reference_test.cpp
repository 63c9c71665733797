// The oracle itself, on cases small enough to work out on paper.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <limits>

#include "support/errors.hpp"
#include "support/sketch.hpp"

namespace tercel::test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

template <class Function, class... Tensors>
Tensor computed(const Function& function, const Tensors&... inputs) {
  Sketch sketch;
  // Braces keep the inputs in order.
  const std::tuple slots{sketch.input(inputs)...};
  sketch.output(std::apply([&](auto... slot) { return sketch.call("case", function, slot...); }, slots));
  return outputs_of(sketch.model(), sketch.samples(), Device::reference())[0];
}

Tensor list(const Numbers& values, DType type = DType::float32) {
  return tensor_of({std::ssize(values)}, values, type);
}
// One channel along one spatial axis.
Tensor signal(const Numbers& values) { return tensor_of({1, std::ssize(values), 1}, values); }

Numbers applied(Op op, const Tensor& x) {
  return values_of(computed([op](Value v) { return apply(op, v); }, x));
}

Numbers applied(Op op, const Tensor& a, const Tensor& b) {
  return values_of(computed([op](Value u, Value v) { return apply(op, u, v); }, a, b));
}

const Tensor two_by_three = tensor_of({2, 3}, {1, 5, 5, 4, 2, 6});

TEST(Reference, ConvolvesWithPaddingStrideAndDilation) {
  const auto convolved = [](WindowAxis axis) {
    const auto lower = [axis](Value x, Value w, Value b) { return convolve(x, w, b, {&axis, 1}); };
    return values_of(computed(lower, signal({1, 2, 3, 4}), signal({10, 1}), list({100})));
  };
  EXPECT_EQ(convolved({}), (Numbers{112, 123, 134}));
  EXPECT_EQ(convolved({.stride = 2, .before = 1, .after = 1}), (Numbers{101, 123, 140}));
  EXPECT_EQ(convolved({.dilation = 2}), (Numbers{113, 124}));
}

TEST(Reference, ConvolvesRowsAndColumns) {
  const auto lower = [](Value x, Value w) { return convolve(x, w, {}, std::array<WindowAxis, 2>{}); };
  const Tensor image = tensor_of({1, 2, 3, 1}, {1, 2, 3, 4, 5, 6});
  EXPECT_EQ(values_of(computed(lower, image, tensor_of({1, 2, 2, 1}, {1000, 100, 10, 1}))), (Numbers{1245, 2356}));
}

TEST(Reference, GroupsKeepToTheirOwnChannels) {
  const auto lower = [](Value x, Value w) { return convolve(x, w, {}, std::array<WindowAxis, 1>{}, 2); };
  EXPECT_EQ(values_of(computed(lower, tensor_of({1, 1, 4}, {1, 2, 3, 4}), tensor_of({2, 1, 2}, {10, 1, 20, 1}))),
            (Numbers{12, 64}));
  EXPECT_EQ(values_of(computed(lower, tensor_of({1, 1, 2}, {1, 10}), tensor_of({4, 1, 1}, {1, 2, 3, 4}))),
            (Numbers{1, 2, 30, 40}));
}

TEST(Reference, ATransposedConvolutionStampsItsWeights) {
  const auto lower = [](Value x, Value w) {
    return convolve_transposed(x, w, {}, std::array{WindowAxis{.stride = 2}});
  };
  EXPECT_EQ(values_of(computed(lower, signal({1, 10}), signal({1, 2, 3}))), (Numbers{1, 2, 13, 20, 30}));
}

TEST(Reference, PoolsDifferInHowTheyCountPadding) {
  const auto pooled = [](Pooling kind) {
    const auto lower = [kind](Value x) { return pool(x, kind, std::array{WindowAxis{2, 2, 1, 1, 0}}, true); };
    return values_of(computed(lower, signal({-2, -4, -6, -8})));
  };
  EXPECT_EQ(pooled(Pooling::max), (Numbers{-2, -4, -8}));
  EXPECT_EQ(pooled(Pooling::average), (Numbers{-2, -5, -8}));
  EXPECT_EQ(pooled(Pooling::padded_average), (Numbers{-1, -5, -8}));
}

TEST(Reference, ResizesByItsTables) {
  const auto lower = [](Value x) { return resize(x, {1, {1, 0}}, {2, {0, 0}, {0.75, 0.25, 0, 1}}); };
  EXPECT_EQ(values_of(computed(lower, tensor_of({1, 2, 2, 1}, {0, 4, 8, 16}))), (Numbers{10, 16, 1, 4}));
}

TEST(Reference, MultipliesBatchesOfMatrices) {
  const Tensor product = computed(matmul, two_by_three, tensor_of({2, 3, 1}, {100, 10, 1, 0, 0, -1}));
  EXPECT_TRUE(agree(product, tensor_of({2, 2, 1}, {155, 426, -5, -6})));
}

TEST(Reference, Reduces) {
  const auto reduced = [](Reduction kind, const Dims& axes, const Tensor& x = two_by_three) {
    return values_of(computed([=](Value v) { return reduce(v, kind, axes); }, x));
  };
  EXPECT_EQ(reduced(Reduction::sum, {0, 1}), Numbers{23});
  EXPECT_EQ(reduced(Reduction::mean, {0}), (Numbers{2.5, 3.5, 5.5}));
  EXPECT_EQ(reduced(Reduction::product, {1}), (Numbers{25, 48}));
  EXPECT_EQ(reduced(Reduction::min, {-1}), (Numbers{1, 2}));
  EXPECT_EQ(reduced(Reduction::max, {0}), (Numbers{4, 5, 6}));
  EXPECT_EQ(reduced(Reduction::max, {0}, list({})), Numbers{-infinity});
  EXPECT_EQ(reduced(Reduction::mean, {0}, list({200, 201}, DType::uint8)), Numbers{200});
}

TEST(Reference, BreaksTiesBetweenExtremesAsAsked) {
  EXPECT_EQ(values_of(computed([](Value x) { return arg_extreme(x, 1, true); }, two_by_three)), (Numbers{1, 2}));
  EXPECT_EQ(values_of(computed([](Value x) { return arg_extreme(x, 1, true, true); }, two_by_three)), (Numbers{2, 2}));
  EXPECT_EQ(values_of(computed([](Value x) { return arg_extreme(x, 0, false); }, two_by_three)), (Numbers{0, 1, 0}));
}

TEST(Reference, SoftmaxSharesOutOneAxis) {
  const Tensor shares =
      computed([](Value x) { return softmax(x, 0); }, tensor_of({2, 2}, {0, 1000, std::log(3), 1000}));
  EXPECT_TRUE(agree(shares, tensor_of({2, 2}, {0.25, 0.5, 0.75, 0.5})));
}

TEST(Reference, PadsAndCrops) {
  const auto padded = [](auto how, int64_t before = 2) {
    return values_of(computed([=](Value x) { return pad(x, {before}, {2}, how); }, list({1, 2, 3})));
  };
  EXPECT_EQ(padded(9.0, -1), (Numbers{2, 3, 9, 9}));
  EXPECT_EQ(padded(Border::edge), (Numbers{1, 1, 1, 2, 3, 3, 3}));
  EXPECT_EQ(padded(Border::reflect), (Numbers{3, 2, 1, 2, 3, 2, 1}));
  EXPECT_EQ(padded(Border::symmetric), (Numbers{2, 1, 1, 2, 3, 3, 2}));
  EXPECT_EQ(padded(Border::wrap), (Numbers{2, 3, 1, 2, 3, 1, 2}));
}

TEST(Reference, MovesElements) {
  const auto moved = [](Value (*lower)(Value)) { return values_of(computed(lower, two_by_three)); };
  EXPECT_EQ(moved([](Value x) { return reshape(transpose(x, {1, 0}), {6}); }), (Numbers{1, 4, 5, 2, 5, 6}));
  EXPECT_EQ(moved([](Value x) { return slice(x, 1, 2, 2, -2); }), (Numbers{5, 1, 6, 4}));
  EXPECT_EQ(moved([](Value x) { return concat(std::array{x, -slice(x, 1, 0, 1)}, 1); }),
            (Numbers{1, 5, 5, -1, 4, 2, 6, -4}));
  EXPECT_EQ(moved([](Value x) { return non_zero(less(4, x)); }), (Numbers{0, 1, 0, 2, 1, 2}));
}

TEST(Reference, GathersOnlyWhatIsThere) {
  const auto gathered = [](const Numbers& indices) {
    return values_of(
        computed([](Value x, Value i) { return gather(x, i, 1); }, two_by_three, list(indices, DType::int32)));
  };
  EXPECT_EQ(gathered({-1, 0}), (Numbers{5, 1, 6, 4}));
  EXPECT_TRUE(fails_with("the index 3 is out of range", [&] { gathered({0, 3}); }));
}

TEST(Reference, RoundsHalvesToEvenAndCastsTowardsZero) {
  const Tensor x = list({-1.5, -0.5, 0.5, 2.5});
  EXPECT_EQ(applied(Op::round, x), (Numbers{-2, 0, 0, 2}));
  EXPECT_EQ(applied(Op::floor, x), (Numbers{-2, -1, 0, 2}));
  EXPECT_EQ(values_of(computed([](Value v) { return cast(v, DType::int32); }, x)), (Numbers{-1, 0, 0, 2}));
  EXPECT_EQ(values_of(computed([](Value v) { return cast(v, DType::float16); }, list({2049, 1e5}))),
            (Numbers{2048, infinity}));
}

TEST(Reference, IntegersWrapAndDivideTowardsZero) {
  const Tensor a = list({-7, 7, 100, -128}, DType::int8);
  const Tensor b = list({2, 0, 100, -1}, DType::int8);
  EXPECT_EQ(applied(Op::add, a, b), (Numbers{-5, 7, -56, 127}));
  EXPECT_EQ(applied(Op::divide, a, b), (Numbers{-3, 0, 1, -128}));
  EXPECT_EQ(applied(Op::remainder, a, b), (Numbers{-1, 0, 0, 0}));
  EXPECT_EQ(applied(Op::less, a, b), (Numbers{1, 0, 0, 1}));
}

TEST(Reference, OperandsBroadcastBothWays) {
  EXPECT_EQ(applied(Op::subtract, tensor_of({2, 1}, {10, 20}), list({1, 2, 3})), (Numbers{9, 8, 7, 19, 18, 17}));
}

}  // namespace
}  // namespace tercel::test

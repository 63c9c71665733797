// The CPU's vector functions against double precision.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "support/sketch.hpp"

namespace tercel::test {
namespace {

using Limits = std::numeric_limits<float>;
constexpr double infinity = std::numeric_limits<double>::infinity();

struct Function {
  std::string name;
  Op op;
  double (*exact)(double);
  // The relative error is at most `epsilons` + `epsilons_per_unit` * |x| times float32's epsilon.
  double epsilons = 0;
  double epsilons_per_unit = 0;
  // No result's magnitude is above this.
  double limit = 1;
};

const std::vector<Function> functions = {
    {"exp", Op::exp, [](double x) { return std::exp(x); }, 3, 0, infinity},
    {"tanh", Op::tanh, [](double x) { return std::tanh(x); }, 3},
    {"erf", Op::erf, [](double x) { return std::erf(x); }, 3},
    // It rounds x / ln 2, which errs as much as the rounding of x itself.
    {"sigmoid", Op::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 3, 1},
};

Numbers computed(const std::function<Value(Value)>& lower, const Numbers& inputs) {
  Sketch sketch;
  sketch.output(sketch.call("function", lower, sketch.input(tensor_of({std::ssize(inputs)}, inputs))));
  return values_of(outputs_of(sketch.model(), sketch.samples(), Device::cpu())[0]);
}

Numbers computed(Op op, const Numbers& inputs) {
  return computed([op](Value x) { return apply(op, x); }, inputs);
}

// Every binade of both signs, and densely where the functions bend.
Numbers arguments() {
  Numbers all = {infinity, -infinity, Limits::max(), Limits::lowest()};
  for (uint32_t bits = 0; bits < std::bit_cast<uint32_t>(Limits::infinity()); bits += 40'009) {
    all.insert(all.end(), {std::bit_cast<float>(bits), -std::bit_cast<float>(bits)});
  }
  Random random(0);
  for (const double reach : {5, 20, 110}) {
    for (int i = 0; i < 50'000; ++i) all.push_back(static_cast<float>(random.real(-reach, reach)));
  }
  return all;
}

using VectorMath = testing::TestWithParam<Function>;

TEST_P(VectorMath, StaysWithinItsBound) {
  const Function& function = GetParam();
  const Numbers x = arguments();
  const Numbers y = computed(function.op, x);
  for (size_t i = 0; i < x.size(); ++i) {
    const double exact = function.exact(std::abs(x[i]) < Limits::min() ? 0 : x[i]);  // a run reads denormals as zero
    ASSERT_LE(std::abs(y[i]), function.limit) << "at " << x[i];
    if (exact > Limits::max()) {
      ASSERT_EQ(y[i], infinity) << "at " << x[i];
    } else {
      const double epsilons = function.epsilons + function.epsilons_per_unit * std::min(std::abs(x[i]), 100.0);
      // Below the least normal number, there are no digits to keep.
      ASSERT_NEAR(y[i], exact, epsilons * Limits::epsilon() * std::abs(exact) + Limits::min()) << "at " << x[i];
    }
  }
}

TEST_P(VectorMath, KeepsNaN) {
  for (const double y : computed(GetParam().op, Numbers(19, Limits::quiet_NaN()))) EXPECT_TRUE(std::isnan(y));
}

INSTANTIATE_TEST_SUITE_P(, VectorMath, testing::ValuesIn(functions),
                         [](const testing::TestParamInfo<Function>& test) { return test.param.name; });

TEST(Activations, GeluAndSiluVanishFarBelowZero) {
  const auto gelu = [](Value x) { return x * (apply(Op::erf, x / std::numbers::sqrt2) + 1) * 0.5; };
  EXPECT_EQ(computed(gelu, {-100, 100}), (Numbers{0, 100}));
  EXPECT_EQ(computed([](Value x) { return x * apply(Op::sigmoid, x); }, {-1000, 1000}), (Numbers{0, 1000}));
}

TEST(Activations, ClampsKeepNaN) {
  EXPECT_TRUE(std::isnan(computed([](Value x) { return clamp(x, 0.0, 6); }, {Limits::quiet_NaN()})[0]));
}

TEST(Activations, SoftmaxSurvivesLargeAndMaskedLogits) {
  const auto lower = [](Value x) { return softmax(x, 0); };
  EXPECT_EQ(computed(lower, {1e30, -infinity, 1e30, -1e30}), (Numbers{0.5, 0, 0.5, 0}));
}

}  // namespace
}  // namespace tercel::test

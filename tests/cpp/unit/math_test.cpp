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
  Value (*lower)(Value);
  double (*exact)(double);
  // The error is at most `relative` times the exact magnitude, plus `absolute`.
  double relative = 0;
  double absolute = 0;
  // No result's magnitude is above this.
  double limit = infinity;
};

constexpr double ulp = Limits::epsilon();
// Results below the least normal number may be flushed to zero.
constexpr double tiny = Limits::min();

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

const std::vector<Function> functions = {
    {"exp", [](Value x) { return apply(Op::exp, x); }, [](double x) { return std::exp(x); }, 2 * ulp, tiny},
    {"tanh", [](Value x) { return apply(Op::tanh, x); }, [](double x) { return std::tanh(x); }, 4 * ulp, tiny, 1},
    {"erf", [](Value x) { return apply(Op::erf, x); }, [](double x) { return std::erf(x); }, 4 * ulp, tiny, 1},
    {"sigmoid", [](Value x) { return apply(Op::sigmoid, x); }, logistic, 4 * ulp, tiny, 1},
};

Numbers computed(Value (*lower)(Value), const Numbers& inputs) {
  Sketch sketch;
  sketch.output(sketch.call("function", lower, sketch.input(tensor_of({std::ssize(inputs)}, inputs))));
  return values_of(outputs_of(sketch.model(), sketch.samples(), Device::cpu())[0]);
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
  const Numbers y = computed(function.lower, x);
  for (size_t i = 0; i < x.size(); ++i) {
    const double exact = function.exact(x[i]);
    ASSERT_LE(std::abs(y[i]), function.limit) << "at " << x[i];
    if (exact > Limits::max()) {
      ASSERT_EQ(y[i], infinity) << "at " << x[i];
    } else {
      ASSERT_NEAR(y[i], exact, function.relative * std::abs(exact) + function.absolute) << "at " << x[i];
    }
  }
}

TEST_P(VectorMath, KeepsNaN) {
  for (const double y : computed(GetParam().lower, Numbers(19, Limits::quiet_NaN()))) EXPECT_TRUE(std::isnan(y));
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

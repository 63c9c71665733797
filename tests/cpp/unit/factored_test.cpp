// A factored product adds inputs to weights, so it must not matter how their sizes differ.
#include <gtest/gtest.h>

#include <cmath>

#include "support/sketch.hpp"

namespace tercel::test {
namespace {

struct Product {
  int64_t rows, depth, channels;
  Numbers inputs, weights;

  Product(Random& random, int64_t least_depth)
      : rows(random.between(12, 40)),
        depth(random.between(least_depth, 1500)),
        channels(random.between(200, 300)),
        inputs(values_of(random_tensor(random, {rows, depth}, 0, 1))),
        weights(values_of(random_tensor(random, {depth, channels}))) {}

  // Expects each result within a few roundings of the sum of its terms' magnitudes. Gives whether it was factored.
  bool check() const {
    const Tensor left = tensor_of({rows, depth}, inputs);
    const Tensor right = tensor_of({depth, channels}, weights);
    Sketch sketch;
    sketch.output(sketch.call(
        "matmul", [](Value a, Value b) { return matmul(a, b); }, sketch.input(left), sketch.constant(right)));
    Session session = sketch.session();
    const std::string kernel = session.profile(1)[0].kernel;
    const Numbers results = values_of(session.output(0));
    for (int64_t i = 0; i < rows * channels; i += 37) {
      double sum = 0;
      double magnitude = 0;
      for (int64_t k = 0; k < depth; ++k) {
        const double term = inputs[i / channels * depth + k] * weights[k * channels + i % channels];
        sum += term;
        magnitude += std::abs(term);
      }
      EXPECT_NEAR(results[i], sum, 4e-6 * magnitude) << kernel << ", element " << i;
    }
    return kernel.ends_with("factored");
  }
};

bool has_factored_kernels() { return Sketch().session().device_description() == "cpu (zen4)"; }

// Multiplies each element by the scale of its row, or else of its column.
void scale(Numbers& matrix, const Numbers& scales, bool by_rows) {
  for (size_t i = 0; i < matrix.size(); ++i)
    matrix[i] *= scales[by_rows ? i / (matrix.size() / scales.size()) : i % scales.size()];
}

Numbers powers_of_two(Random& random, int64_t count, int64_t widest) {
  Numbers powers(count);
  for (double& power : powers) power = std::ldexp(1, static_cast<int>(random.between(-widest, widest)));
  return powers;
}

TEST(FactoredProduct, IsAsExactForRowsAndChannelsOfAnySize) {
  for (uint64_t seed = 0; seed < 3; ++seed) {
    Random random(seed);
    Product product(random, 100);
    Numbers rows = powers_of_two(random, product.rows, 80);
    Numbers channels = powers_of_two(random, product.channels, 20);
    rows[1] = channels[37] = 0;
    scale(product.inputs, rows, true);
    scale(product.weights, channels, false);
    EXPECT_EQ(product.check(), has_factored_kernels());
  }
}

TEST(FactoredProduct, IsAsExactWhereHugeInputsHaveTinyWeights) {
  Random random(3);
  Product product(random, 100);
  Numbers sizes(product.depth, 1);
  for (int i = 0; i < 10; ++i) sizes[random.below(product.depth)] = 0x1p30;
  scale(product.inputs, sizes, false);
  for (double& size : sizes) size = size == 1 ? 1 : random.pick({0.0, 1 / size});
  scale(product.weights, sizes, true);
  EXPECT_EQ(product.check(), has_factored_kernels());
}

TEST(FactoredProduct, LeavesAFilterBankItsSmallResults) {
  Random random(4);
  Product product(random, 900);
  for (int64_t i = 0; i < product.depth * product.channels; ++i) {
    if (std::abs(i / product.channels - 3 * (i % product.channels)) > 6) product.weights[i] = 0;
  }
  scale(product.inputs, powers_of_two(random, product.depth, 30), false);
  EXPECT_FALSE(product.check());
}

}  // namespace
}  // namespace tercel::test

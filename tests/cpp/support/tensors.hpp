// Tensors to and from plain numbers.
#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "support/random.hpp"
#include "tercel/tensor.hpp"

namespace tercel::test {

using Numbers = std::vector<double>;

Tensor tensor_of(const Dims& shape, const Numbers& values, DType type = DType::float32);
Tensor random_tensor(Random& random, const Dims& shape, double low = -1, double high = 1);
// In order, last axis fastest, whatever the strides.
Numbers values_of(const Tensor& tensor);

// One Winograd layer errs by about 1e-5 of its range, and a graph may hold several.
inline constexpr double exact_tolerance = 4e-5;

// The same type, shape and elements. NaN equals NaN. Finite float32 elements may differ by a
// fraction of the largest expected magnitude, or of 1 where that is less.
testing::AssertionResult agree(const Tensor& actual, const Tensor& expected,
                               double relative_tolerance = exact_tolerance);

}  // namespace tercel::test

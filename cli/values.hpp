// Dense tensors of any type as plain numbers.
#pragma once

#include <span>
#include <vector>

#include "tercel/tercel.hpp"

namespace tercel::cli {

// Throws for a type that only stores numbers.
void expect_plain(DType type);

// As stored.
std::vector<double> values_of(const Tensor& tensor);
// What they stand for, where the tensor is quantized.
std::vector<double> real_values_of(const Tensor& tensor);
// For an integer type, the values are rounded and clamped to its range.
Tensor tensor_of(DType type, const Dims& shape, std::span<const double> values);

}  // namespace tercel::cli

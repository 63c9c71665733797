#pragma once

#include "graph/constant.hpp"
#include "import/tflite/table.hpp"

namespace tercel::tflite {

// The dense form of `values`, which `sparsity` places. That is checked now, and must lie in the memory that `values`
// keeps alive.
ConstantPtr from_sparse(DType type, const Dims& shape, const Table& sparsity, SharedBytes values);

}  // namespace tercel::tflite

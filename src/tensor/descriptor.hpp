#pragma once

#include <cstdint>

#include "tensor/strided.hpp"
#include "tercel/tensor.hpp"

namespace tercel {

// The descriptor's strides and offset in elements. Throws if they do not fit its type or its shape.
Strided element_layout(const TensorDesc& desc);

struct ByteRange {
  int64_t begin = 0;
  int64_t end = 0;
};

// From the lowest byte of any element to past the highest. Throws if that starts before the storage.
ByteRange byte_range(const TensorDesc& desc);

// `desc`, checked, with its strides filled in.
TensorDesc completed(TensorDesc desc);

}  // namespace tercel

// Numbers that share a scale in blocks. All are read as the float32 that they stand for.
#pragma once

#include <cstdint>

#include "graph/builder.hpp"

namespace tercel::tflite {

// Each `size` neighbours along the last axis share a scale and a zero point. `zeros` may be null.
ConstantPtr from_blocks(ConstantPtr integers, ConstantPtr scales, ConstantPtr zeros, int64_t size);

enum class Ggml : uint8_t { q4_0, q4_1, q8_0, q8_1 };

ConstantPtr from_ggml(Ggml kind, const Dims& shape, const SharedBytes& data);

// MXFP4 or MXINT8, as the Open Compute Project defines them: 32 neighbours along `axis` share a power of two.
struct Microscaling {
  bool is_fp4;
  int64_t axis;

  // The nearest such numbers to x, half to even.
  Value operator()(Value x) const;
};

}  // namespace tercel::tflite

// Products in Intel's matrix tiles. They take the packed weights of the kernels below, and leave to those the calls
// that are too small for a tile.
#pragma once

#include "backends/cpu/kernels/kernels.hpp"

namespace tercel::cpu {

// clang-format off
namespace avx512vnni { extern const IntegerKernels integer_kernels; }
namespace avx512bf16 { extern const HalfKernels half_kernels; }
// clang-format on

namespace amx {

void dot_bytes(const DotArgs& args, const IntegerSink& sink);
void dot_brain_floats(const DotArgs& args, const Sink& sink);

}  // namespace amx
}  // namespace tercel::cpu

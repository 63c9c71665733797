#pragma once

#include <span>

#include "backends/opencl/source.hpp"

namespace tercel::opencl {

// Adds the output `y` and the inputs that the expression reads, and defines the parts of FINISH(result), which applies
// the expression, if there is one, at the coordinates c0, c1, ... and stores the value. They are DECLARE_INPUTS(count),
// LOAD_INPUTS(slot) and FINISH_LOADED(slot, result), so that a kernel can load early, and for several values at once.
// Vectors of more than one element need an expression that `fits_float32`.
void define_finish(KernelSource& source, const Expression& expression, std::span<const Operand> inputs,
                   const Operand& output);

// The body of a macro of the scalars a and b, for `add`, `multiply`, `min`, `max`, or `input`, which gives b.
std::string combination(Op op, DType type);

}  // namespace tercel::opencl

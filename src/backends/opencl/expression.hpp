#pragma once

#include <span>

#include "backends/opencl/source.hpp"

namespace tercel::opencl {

// Adds the output `y` and the inputs that the expression reads, and defines FINISH(result), which applies the
// expression at the coordinates c0, c1, ... and stores the value. An empty expression stores the result. Vectors of
// more than one element need an expression that `fits_float32`.
void define_finish(KernelSource& source, const Expression& expression, std::span<const Operand> inputs,
                   const Operand& output);

// The body of a macro of the scalars a and b, for `add`, `multiply`, `min`, `max`, or `input`, which gives b.
std::string combination(Op op, DType type);

}  // namespace tercel::opencl

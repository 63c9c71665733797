// The product of words, where one instruction both multiplies them and adds.
#include "backends/cpu/kernels/dot_tiles.hpp"
#include "backends/cpu/kernels/integer/dot_math.hpp"

namespace tercel::cpu::TERCEL_ISA {

void integer_dot(const DotArgs& args, const IntegerSink& sink) { dot_with<IntegerMath>(args, sink); }

}  // namespace tercel::cpu::TERCEL_ISA

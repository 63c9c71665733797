#pragma once

#include "backends/cpu/kernels/kernels.hpp"

namespace tercel::cpu {

// The kernels for the best instruction set that this CPU has, up to the one that TERCEL_ISA names.
const Kernels& choose_kernels();

}  // namespace tercel::cpu

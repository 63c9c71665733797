#pragma once

#include "backends/cpu/kernels/kernels.hpp"
#include "plan/backend.hpp"

namespace tercel::cpu {

// The larger of the multiplies at the measured peak and the bytes at the bandwidth measured on as many bytes. Each
// limit is measured once, on one core, and taken to scale with the threads.
double floor_seconds(const Kernels& kernels, bool uses_halves, int threads, const Work& work);

}  // namespace tercel::cpu

// What the kernels of windows have in common.
#pragma once

#include "backends/opencl/kernels.hpp"

namespace tercel::opencl {

// Whether a Dot or a Depthwise can take four bytes of its image at a time.
bool is_of_words(const Task& task);
// Fills in taps.cl for a window that goes over `image` to give `result`.
void define_taps(KernelSource& source, const Window& window, const Dims& image, const Dims& result);
// Fills in sums.cl, but for the weights, and what FINISH needs.
void define_sums(KernelSource& source, const Task& task, bool has_words = false);

}  // namespace tercel::opencl

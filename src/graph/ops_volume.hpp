// Windows of more than two spatial axes, as those of one axis fewer. ops_window.cpp hands them here.
#pragma once

#include "graph/ops.hpp"

namespace tercel {

Value convolve_volume(Value x, Value weights, Value bias, std::span<const WindowAxis> window, int64_t groups,
                      bool is_transposed);
Value pool_volume(Value x, Pooling kind, std::span<const WindowAxis> window, bool round_up);

}  // namespace tercel

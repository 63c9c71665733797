#pragma once

#include "backends/opencl/source.hpp"
#include "plan/backend.hpp"

namespace tercel::opencl {

// Tells a `tune` that is under way on this thread, if there is one, that a plan is running.
void show_tuner(const Target& target, const PlacedGraph& placed);

}  // namespace tercel::opencl

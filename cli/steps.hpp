// The table of a run's steps.
#pragma once

#include <cstddef>
#include <span>

#include "tercel/tercel.hpp"

namespace tercel::cli {

// Has the sums of their times and of their work.
StepProfile total_of(std::span<const StepProfile> steps);
// All, in order, and their total.
void print_steps(std::span<const StepProfile> steps);
// The `count` that lose most time against their floors.
void print_furthest_from_floor(std::span<const StepProfile> steps, size_t count);

}  // namespace tercel::cli

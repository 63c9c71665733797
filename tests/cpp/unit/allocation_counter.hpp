#pragma once

#include <cstdint>

namespace tercel::test {

// How often any thread has called the malloc family, on which operator new rests.
int64_t allocations_so_far();

}  // namespace tercel::test

// This program's operator new, and the library's mmap, fail on request.
#pragma once

#include <cstdint>

namespace tercel::test {

// After `successes` more allocations on any thread, one fails, and if it `lasts` so do all that follow.
void begin_scarcity(int64_t successes, bool lasts);
// Gives how many successes were still to come, which is negative after a failure.
int64_t end_scarcity();
// Blocks and mappings.
int64_t live_allocations();

}  // namespace tercel::test

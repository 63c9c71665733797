#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tercel {

// Memory that is in use from step `first` to step `last`, both included.
struct Lifetime {
  int64_t bytes = 0;
  int first = 0;
  int last = 0;
};

struct ArenaLayout {
  // One for each lifetime, on a cache line.
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
  // The most bytes in use at one step.
  int64_t peak_live = 0;
};

// Offsets at which no two blocks that are in use together overlap. `blocks` are in the order of their first steps.
ArenaLayout lay_out_arena(std::span<const Lifetime> blocks);

}  // namespace tercel

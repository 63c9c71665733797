#pragma once

#include <cstdint>
#include <string_view>

#include "tercel/dims.hpp"

namespace [[gnu::visibility("default")]] tercel {

// What one model may ask of the machine. Loading, planning or running throws as soon as it is clear that one would be
// passed: ErrorKind::out_of_memory for `memory`, and ErrorKind::unsupported for the others.
struct Limits {
  // Axes of a tensor, up to `max_rank`.
  int64_t rank = max_rank;
  // Operators, or tensors, in the file, where each call of a subgraph or a function counts anew; and nodes in a plan.
  int64_t nodes = 1'000'000;
  // Levels of subgraphs and function calls, up to 128.
  int64_t nesting = 32;
  // Arithmetic operations on constants, for loading and for each plan.
  int64_t folding = int64_t{1} << 38;
  // Arithmetic operations in one node, and elements in one tensor, up to 2^48. A run cannot stop within a node.
  int64_t step = int64_t{1} << 44;
  // Bytes that a zip unpacks to. 0 takes 100 times its own size, and at least 64 MiB.
  int64_t unpacked = 0;
  // Bytes of host memory for the weights, arenas, state and outputs of the model and all its sessions. Mapped files do
  // not count. 0 takes the machine's memory and swap.
  int64_t memory = 0;

  // These limits, but for those that `list` names, as in "memory=2e9,nodes=50000".
  Limits with(std::string_view list) const;
  // The defaults, with the list in TERCEL_LIMITS.
  static Limits from_environment();
};

}  // namespace tercel

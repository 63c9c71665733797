#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "backends/cpu/kernels/kernels.hpp"
#include "graph/constant.hpp"
#include "plan/backend.hpp"

namespace tercel::cpu {

struct Range {
  int64_t begin = 0;
  int64_t end = 0;
  int64_t size() const { return end - begin; }
};

// Part number `index` of `count` even parts of `range`, which begin on multiples of `granule` from its start.
Range part_of(Range range, int64_t index, int64_t count, int64_t granule = 1);

// Memory for packed weights. They follow each other on huge pages in the order of their use, so a kernel that
// prefetches past its own weights fetches the next layer's.
class WeightPages {
 public:
  explicit WeightPages(int64_t expected_bytes) : expected_bytes_(expected_bytes) {}
  // Zeroed.
  std::shared_ptr<std::byte> allocate(int64_t bytes);
  // Call it after each layer with constant weights. If the first took nothing, an earlier plan has packed the model,
  // and the few forms that this one adds get memory that is freed with each.
  void end_layer();

 private:
  int64_t expected_bytes_;
  std::shared_ptr<std::byte> next_;
  int64_t left_ = 0;
  bool is_in_use_ = false;
};

// What compiling one graph's steps needs. Costs are estimated in cycles of a core that does two vector multiply-adds
// in each.
struct Context {
  const PlacedGraph& placed;
  const Kernels& kernels;
  int threads;
  // Of one core's second-level cache.
  int64_t cache_bytes;
  WeightPages pages;
  // Of all the graph's products.
  int64_t weight_bytes;
  // Of all that it computes.
  int64_t value_bytes;
  // Null unless products may be rounded to 16 bits.
  const HalfKernels* halves;
  // For each value, whether it is an int8 that lies in memory as a uint8, 128 higher.
  std::vector<bool> flipped;
  mutable std::vector<std::byte*> made_up_blocks;

  const Node& node(NodeId id) const { return placed.graph[id]; }
  const Strided& layout(NodeId id) const { return placed.places[id].layout; }
  int64_t vectors(int64_t floats) const { return (floats + kernels.lanes - 1) / kernels.lanes; }
  // Into how many tasks work of `cycles` is best cut, if it has `parts` to share out. 1 keeps it on the caller.
  int64_t task_count(double cycles, int64_t parts) const;
  // All but the kernel, for a node that reads all its inputs.
  Step step_for(NodeId id) const;
  // `step`, as a Tape if it is short enough to gain from that and has a single task.
  Step shortened(Step step, double cycles, int64_t tasks) const;
};

// Handing work to other threads and waiting for them.
inline constexpr double barrier_cycles = 4000;
// From beyond the second-level cache, with prefetching.
inline constexpr double far_bytes_per_cycle = 12;

// A kernel that is a function of the frame.
template <class Function>
std::unique_ptr<const Kernel> make_kernel(Function function) {
  struct Wrapper final : Kernel {
    explicit Wrapper(Function wrapped) : function(std::move(wrapped)) {}
    void run(const Frame& frame) const override { function(frame); }
    Function function;
  };
  return std::make_unique<Wrapper>(std::move(function));
}

inline float* floats_at(const Frame& frame, const Place& place) {
  return reinterpret_cast<float*>(frame.blocks[place.block]) + place.layout.offset;
}

}  // namespace tercel::cpu

#pragma once

#include <cstdint>
#include <vector>

#include "backends/cpu/context.hpp"

namespace tercel::cpu {

// The output channels that one call of the dot kernel computes.
struct Panel {
  Range channels;
  int64_t group = 0;
  // See DotArgs.
  bool paired = false;
  // The channel count, rounded up to whole vectors, or to half ones if paired.
  int64_t width = 0;

  bool is_within(Range range) const { return channels.begin >= range.begin && channels.begin < range.end; }
  // Of the packed weights for one of the kernel's offsets.
  int64_t row_floats() const { return paired ? 2 * width : width; }
};

// Panels of nearly equal widths, none of which crosses a group.
std::vector<Panel> make_panels(const Kernels& kernels, int64_t channels, int64_t groups, bool may_pair);
std::vector<int64_t> channel_starts(const std::vector<Panel>& panels);
int64_t total_width(const std::vector<Panel>& panels);

// The terms of a sum, in runs of `run` that lie side by side in the input. Pairs are formed within each run; the last
// of an odd run is paired with the one before it once more, which there has a weight of zero.
class Terms {
 public:
  Terms(std::vector<int32_t> offsets, int64_t run);
  static bool pair_well(int64_t run) { return run % 2 == 0 || run > 4; }

  const std::vector<int32_t>& offsets(const Panel& panel) const { return panel.paired ? pair_offsets_ : offsets_; }
  int64_t packed_floats(const Panel& panel) const { return std::ssize(offsets(panel)) * panel.row_floats(); }
  // Packs `count` terms from number `first` on. The rows of `weights` are terms, and its columns the panel's channels.
  void pack(const Kernels& kernels, const Panel& panel, const Matrix& weights, int64_t first, int64_t count,
            float* packed) const;

 private:
  std::vector<int32_t> offsets_;
  std::vector<int32_t> pair_offsets_;
  int64_t run_;
};

// For a layer whose arithmetic takes `cycles`, while its weights stream in from beyond the cache.
double with_streaming(double cycles, int64_t weight_bytes);

}  // namespace tercel::cpu

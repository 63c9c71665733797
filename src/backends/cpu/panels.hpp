#pragma once

#include <cstdint>
#include <vector>

#include "backends/cpu/context.hpp"

namespace tercel::cpu {

// The output channels that one call of the dot kernel computes.
struct Panel {
  Range channels;
  int64_t group = 0;
  // How many terms the kernel takes from each offset: for floats, 2 if they are paired.
  int64_t terms = 1;
  // The channel count, rounded up to whole vectors, or to half ones if paired.
  int64_t width = 0;

  bool is_within(Range range) const { return channels.begin >= range.begin && channels.begin < range.end; }
  // The packed weights for one of the kernel's offsets.
  int64_t row_count() const { return terms * width; }
};

// Panels of nearly equal widths, none of which crosses a group.
std::vector<Panel> make_panels(const Kernels& kernels, int64_t channels, int64_t groups, bool may_pair);
std::vector<int64_t> channel_starts(const std::vector<Panel>& panels);
int64_t total_width(const std::vector<Panel>& panels);

// The terms of a sum, in runs of `run` that lie side by side in the input. Groups are formed within each run; the last
// group moves back to end with the run, and has weights of zero for the terms that it meets a second time.
class Terms {
 public:
  Terms(std::vector<int32_t> offsets, int64_t run, const std::vector<Panel>& panels);
  static bool pair_well(int64_t run) { return run % 2 == 0 || run > 4; }

  int64_t count() const { return std::ssize(offsets_); }
  const std::vector<int32_t>& offsets(const Panel& panel) const { return panel.terms > 1 ? group_offsets_ : offsets_; }
  int64_t packed_count(const Panel& panel) const { return std::ssize(offsets(panel)) * panel.row_count(); }
  // Of the first channel's weight for `term` among the packed ones. The next channel's is `panel.terms` further.
  int64_t position(const Panel& panel, int64_t term) const;
  // Packs `count` float terms from number `first` on. The rows of `weights` are terms, and its columns channels.
  void pack(const Kernels& kernels, const Panel& panel, const Matrix& weights, int64_t first, int64_t count,
            float* packed) const;

 private:
  int64_t group_start(int64_t in_run, int64_t group) const;

  std::vector<int32_t> offsets_;
  std::vector<int32_t> group_offsets_;
  int64_t run_;
};

// For a layer whose arithmetic takes `cycles`, while its weights stream in from beyond the cache.
double with_streaming(double cycles, int64_t weight_bytes);

}  // namespace tercel::cpu

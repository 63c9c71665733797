#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "backends/cpu/context.hpp"

namespace tercel::cpu {

// The output channels that one call of the dot kernel computes.
struct Panel {
  Range channels;
  int64_t group = 0;
  // See DotArgs.
  bool paired = false;
  bool is_lone = false;
  // How many terms the kernel takes from each offset.
  int64_t terms = 1;
  // The channel count, rounded up to whole vectors, or to half ones if paired; 1 if lone.
  int64_t width = 0;

  bool is_within(Range range) const { return channels.begin >= range.begin && channels.begin < range.end; }
  // The packed weights for one of the kernel's offsets.
  int64_t row_count() const { return terms * width; }
};

// Panels of nearly equal widths, none of which crosses a group, for a kernel that takes `terms` to a lane from runs of
// `run` that lie side by side. A `run` of 0 forbids pairs and lone channels.
std::vector<Panel> make_panels(const Kernels& kernels, int64_t channels, int64_t groups, int64_t terms, int64_t run);
std::vector<int64_t> channel_starts(const std::vector<Panel>& panels);
int64_t total_width(const std::vector<Panel>& panels);

// The terms of a sum, in runs of `run` that lie side by side in the input. Groups are formed within each run; the last
// group moves back to end with the run, and has weights of zero for the terms that it meets a second time.
class Terms {
 public:
  // `starts` has the offset of each run. It serves the panels that are like one of `panels`.
  Terms(std::span<const int32_t> starts, int64_t run, std::span<const Panel> panels);

  int64_t count() const { return count_; }
  const std::vector<int32_t>& offsets(const Panel& panel) const { return offsets_[panel.paired ? 1 : 0]; }
  int64_t packed_count(const Panel& panel) const { return std::ssize(offsets(panel)) * panel.row_count(); }
  // Of the first channel's weight for `term` among the packed ones. The next channel's is `panel.terms` further.
  int64_t position(const Panel& panel, int64_t term) const;
  // Packs `count` float terms from number `first` on. The rows of `weights` are terms, and its columns channels.
  void pack(const Kernels& kernels, const Panel& panel, const Matrix& weights, int64_t first, int64_t count,
            float* packed) const;

 private:
  // Where in a run its last group begins.
  int64_t last_start(int64_t group) const;

  // For panels that are not paired, and for those that are.
  std::array<std::vector<int32_t>, 2> offsets_;
  int64_t count_;
  int64_t run_;
};

// For a layer whose arithmetic takes `cycles`, while its weights stream in from beyond the cache.
double with_streaming(double cycles, int64_t weight_bytes);

}  // namespace tercel::cpu

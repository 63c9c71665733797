#pragma once

#include <cstdint>
#include <vector>

#include "backends/cpu/context.hpp"

namespace tercel::cpu {

// The output channels that one call of the dot kernel computes.
struct Panel {
  Range channels;
  int64_t group = 0;
  // The channel count, rounded up to whole vectors.
  int64_t width = 0;
  // The sum of the widths of the panels before it.
  int64_t start = 0;
};

// Panels of nearly equal widths, none of which crosses a group.
std::vector<Panel> make_panels(const Kernels& kernels, int64_t channels, int64_t groups);
std::vector<int64_t> channel_starts(const std::vector<Panel>& panels);

inline int64_t total_width(const std::vector<Panel>& panels) { return panels.back().start + panels.back().width; }
inline bool is_within(const Panel& panel, Range channels) {
  return panel.channels.begin >= channels.begin && panel.channels.begin < channels.end;
}

// For a layer whose arithmetic takes `cycles`, while its weights stream in from beyond the cache.
double with_streaming(double cycles, int64_t weight_bytes);

}  // namespace tercel::cpu

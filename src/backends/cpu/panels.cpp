#include "backends/cpu/panels.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"

namespace tercel::cpu {

std::vector<Panel> make_panels(const Kernels& kernels, int64_t channels, int64_t groups) {
  const int64_t per_group = channels / groups;
  const int64_t count = ceil_div(per_group, kernels.lanes * kernels.panel_vectors);
  std::vector<Panel> panels;
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t index = 0; index < count; ++index) {
      const Range own = part_of({group * per_group, (group + 1) * per_group}, index, count, kernels.lanes);
      panels.push_back({own, group, round_up(own.size(), kernels.lanes), panels.empty() ? 0 : total_width(panels)});
    }
  }
  return panels;
}

std::vector<int64_t> channel_starts(const std::vector<Panel>& panels) {
  std::vector<int64_t> starts{0};
  for (const Panel& panel : panels) starts.push_back(panel.channels.end);
  return starts;
}

double with_streaming(double cycles, int64_t weight_bytes) {
  constexpr double unhidden = 0.3;  // the share of the shorter of the two that prefetching fails to hide
  const double streaming = static_cast<double>(weight_bytes) / far_bytes_per_cycle;
  return std::max(cycles, streaming) + unhidden * std::min(cycles, streaming);
}

}  // namespace tercel::cpu

#include "backends/cpu/panels.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"

namespace tercel::cpu {

std::vector<Panel> make_panels(const Kernels& kernels, int64_t channels, int64_t groups, const TermForm& form,
                               int64_t run) {
  const int64_t terms = form.per_offset();
  if (form.is_half()) run = 0;
  const int64_t per_group = channels / groups;
  std::vector<Panel> panels;
  // Very few channels would leave most of each vector empty, so there the vectors run along the terms.
  if (terms == 1 && run >= kernels.lanes && per_group <= kernels.lanes / 4) {
    for (int64_t channel = 0; channel < channels; ++channel)
      panels.push_back({{channel, channel + 1}, channel / per_group, false, true, kernels.lanes, 1});
    return panels;
  }
  const int64_t half = kernels.lanes / 2;
  const int64_t halves = ceil_div(per_group, half);
  // Pairs may lengthen a run by a fifth, and still pay.
  const bool may_pair =
      kernels.has_pairs && run >= 2 * terms && 5 * round_up(run, 2 * terms) <= 6 * round_up(run, terms);
  // An odd half vector goes, with the whole one before it, to a panel of its own.
  const int64_t even = may_pair && halves % 2 == 1 ? std::max<int64_t>(halves - 3, 0) * half : per_group;
  const int64_t count = ceil_div(even, kernels.lanes * kernels.panel_vectors);
  panels.reserve(groups * (count + 1));
  for (int64_t group = 0; group < groups; ++group) {
    const int64_t first = group * per_group;
    for (int64_t index = 0; index < count + (even < per_group ? 1 : 0); ++index) {
      const Range own = index < count ? part_of({first, first + even}, index, count, kernels.lanes)
                                      : Range{first + even, first + per_group};
      // A single vector is paired too: it would take a load for each multiply-add.
      const bool paired = may_pair && own.size() <= 3 * half;
      panels.push_back({own, group, paired, false, paired ? 2 * terms : terms,
                        round_up(own.size(), paired ? half : kernels.lanes), form.reading});
    }
  }
  return panels;
}

int64_t total_width(const std::vector<Panel>& panels) {
  int64_t width = 0;
  for (const Panel& panel : panels) width += panel.width;
  return width;
}

Terms::Terms(std::span<const int32_t> starts, int64_t run, std::span<const Panel> panels)
    : runs_(std::ssize(starts)),
      run_(run),
      straight_groups_(panels[0].reading == Reading::lanes ? run / panels[0].terms / 4 * 4 : 0) {
  for (const Panel& panel : panels) {
    std::vector<int32_t>& offsets = offsets_[panel.paired ? 1 : 0];
    if (!offsets.empty()) continue;
    offsets.resize(starts.size() * ceil_div(run, panel.terms));
    const int64_t last = last_start(panel.terms);
    const int64_t groups = ceil_div(run, panel.terms);
    for (int64_t index = 0; index < std::ssize(starts); ++index) {
      for (const Range part : {Range{0, straight_groups_}, Range{straight_groups_, groups}}) {
        int32_t* next = offsets.data() + row_of(panel, index, part.begin);
        for (int64_t i = part.begin; i < part.end; ++i)
          *next++ = static_cast<int32_t>(starts[index] + std::min(i * panel.terms, last));
      }
    }
  }
}

int64_t Terms::last_start(int64_t group) const { return std::max<int64_t>(run_ - group, 0); }

int64_t Terms::row_of(const Panel& panel, int64_t run, int64_t group) const {
  if (group < straight_groups_) return run * straight_groups_ + group;
  return straight() + run * (ceil_div(run_, panel.terms) - straight_groups_) + group - straight_groups_;
}

int64_t Terms::position(const Panel& panel, int64_t term) const {
  const int64_t in_run = term % run_;
  const int64_t row = row_of(panel, term / run_, in_run / panel.terms);
  return row * panel.row_count() + in_run - std::min(in_run / panel.terms * panel.terms, last_start(panel.terms));
}

void Terms::pack(const Kernels& kernels, const Panel& panel, const Matrix& weights, int64_t first, int64_t count,
                 float* packed) const {
  const int64_t at_once =
      panel.terms == 1 && (straight_groups_ == 0 || straight_groups_ == run_ || runs_ == 1) ? count : 1;
  for (int64_t i = 0; i < count; i += at_once) {
    kernels.copy({weights.data + i * weights.row_stride, weights.row_stride, weights.column_stride},
                 {packed + position(panel, first + i), panel.width, panel.terms}, at_once, panel.channels.size());
  }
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

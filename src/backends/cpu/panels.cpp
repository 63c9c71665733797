#include "backends/cpu/panels.hpp"

#include <algorithm>

#include "backends/cpu/map_program.hpp"
#include "backends/cpu/tape.hpp"
#include "base/arithmetic.hpp"

namespace tercel::cpu {
namespace {

// The terms in a block of a staged pixel, and in each third of it.
constexpr int64_t whole_third = 16;
constexpr int64_t whole_block = 3 * whole_third;

}  // namespace

// A tile's product takes as long for few offsets as for sixteen, and those that are left over go through vectors.
int64_t stretch_of(Reading reading, int64_t offsets) {
  constexpr int64_t shortest = 8;
  constexpr int64_t longest = 16;
  if (reading != Reading::tiles) return reading == Reading::lanes ? 4 : 0;
  const auto cost = [&](int64_t length) { return 3 * (offsets / length) + offsets % length; };
  int64_t best = std::min(offsets, longest);
  for (int64_t length = best - 1; length >= shortest && offsets % best != 0; --length) {
    if (cost(length) < cost(best)) best = length;
  }
  return best >= shortest ? best : 0;
}

double tile_gain(const TermForm& form, int64_t run, int64_t pixels) {
  if (form.reading != Reading::tiles || pixels < least_tile_pixels) return 1;
  return std::max(1.0, static_cast<double>(stretch_of(form.reading, run / form.group)) / 4);
}

std::vector<Panel> make_panels(const Kernels& kernels, int64_t channels, int64_t groups, const TermForm& form,
                               int64_t run, int64_t multiple) {
  const int64_t terms = form.per_offset();
  if (form.is_half() || form.is_factored() || form.keeps_bytes ||
      (form.reading == Reading::tiles && stretch_of(form.reading, run / terms) > 0))
    run = 0;
  const int64_t per_group = channels / groups;
  std::vector<Panel> panels;
  // Very few channels would leave most of each vector empty, so there the vectors run along the terms. Each sum
  // then ends with adding up its lanes, which pairs of terms do not have to.
  const bool beats_pairs = !kernels.has_pairs || 4 * per_group * (ceil_div(run, kernels.lanes) + 3) < run + 10;
  if (terms == 1 && run >= kernels.lanes && per_group <= kernels.lanes / 4 && beats_pairs) {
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
  // Factored tiles are best three vectors wide, and are short of loads at two.
  const int64_t widest = form.is_factored() && ceil_div(even, kernels.lanes) != 4 ? 3
                         : form.keeps_bytes                                       ? 4
                                                                                  : kernels.panel_vectors;
  const int64_t odd = even < per_group ? 1 : 0;
  const int64_t fewest = ceil_div(even, kernels.lanes * widest);
  const int64_t count = std::min(round_up(fewest + odd, multiple) - odd, ceil_div(even, kernels.lanes));
  panels.reserve(groups * (count + 1));
  for (int64_t group = 0; group < groups; ++group) {
    const int64_t first = group * per_group;
    for (int64_t index = 0; index < count + odd; ++index) {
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
      stretch_(stretch_of(panels[0].reading, run / panels[0].terms)),
      straight_groups_(stretch_ > 0 ? run / panels[0].terms / stretch_ * stretch_ : 0) {
  if (panels[0].reading == Reading::factored) {
    starts_.assign(starts.begin(), starts.end());
    staged_stride_ = runs_ * round_up(run, whole_block);
    offsets_[0].reserve(runs_ * ceil_div(run, 3));
    for (int64_t start = 0; start < staged_stride_; start += round_up(run, whole_block)) {
      for (int64_t i = 0; i < ceil_div(run, 3); ++i)
        offsets_[0].push_back(static_cast<int32_t>(start + i / whole_third * whole_block + i % whole_third));
    }
    return;
  }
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

int64_t Terms::third_at(int64_t in_run) const {
  return std::min(whole_third, ceil_div(run_ - in_run / whole_block * whole_block, 3));
}

int64_t Terms::position(const Panel& panel, int64_t term) const {
  const int64_t in_run = term % run_;
  if (panel.reading == Reading::factored) {
    const int64_t in_block = in_run % whole_block;
    const int64_t row =
        term / run_ * ceil_div(run_, 3) + in_run / whole_block * whole_third + in_block % third_at(in_run);
    return panel.header_count() + row * panel.row_count() + in_block / third_at(in_run) * panel.width;
  }
  const int64_t row = row_of(panel, term / run_, in_run / panel.terms);
  return row * panel.row_count() + in_run - std::min(in_run / panel.terms * panel.terms, last_start(panel.terms));
}

void Terms::pack(const Kernels& kernels, const Panel& panel, const Matrix& weights, int64_t first, int64_t count,
                 float* packed) const {
  int64_t at_once = panel.terms == 1 && (straight_groups_ == 0 || straight_groups_ == run_ || runs_ == 1) ? count : 1;
  for (int64_t i = 0; i < count; i += at_once) {
    if (panel.reading == Reading::factored) {
      const int64_t in_run = (first + i) % run_;
      at_once = std::min(count - i, third_at(in_run) - in_run % whole_block % third_at(in_run));
    }
    kernels.copy({weights.data + i * weights.row_stride, weights.row_stride, weights.column_stride},
                 {packed + position(panel, first + i), panel.row_count(), panel.terms}, at_once, panel.channels.size());
  }
}

void Terms::balance(const Kernels& kernels, std::span<const Panel> panels,
                    const std::function<std::byte*(size_t)>& packed, std::byte* balances) const {
  if (staged_stride_ == 0) return;
  std::vector<FactoredPanel> all(panels.size());
  for (size_t index = 0; index < all.size(); ++index)
    all[index] = {reinterpret_cast<float*>(packed(index)), panels[index].width};
  kernels.factored->balance(all.data(), std::ssize(all), offsets_[0].data(), std::ssize(offsets_[0]),
                            reinterpret_cast<float*>(balances));
}

void Terms::stage(const Kernels& kernels, DotArgs& args, const float* balances, float* staged, bool is_new) const {
  if (is_new) {
    DotArgs runs = args;
    runs.offsets = starts_.data();
    runs.depth = runs_;
    runs.channels = run_;
    runs.weights = balances;
    call(kernels.factored->stage, runs, staged, staged_stride_);
  }
  args.input = staged;
  args.pixel_stride = staged_stride_;
  args.left_in_row = args.pixels + 1;
}

Array weights_for(const Kernels& kernels, const Panel& panel, const Array& weights, std::vector<float>& room) {
  const Strided& layout = weights.layout;
  const int64_t terms = layout.shape.slice(2, 5).count();
  const int64_t width = panel.channels.size();
  if (weights.type != DType::float32 || terms == layout.shape[4] || !layout.transposed({0, 1, 4, 2, 3}).is_dense())
    return weights;
  room.resize(std::max<size_t>(room.size(), terms * width));
  const int64_t corner = layout.offset + panel.channels.begin * terms;
  // A vector's worth of channels at a time is few enough for the processor to fetch ahead.
  for (int64_t c = 0; c < width; c += kernels.lanes) {
    kernels.copy(matrix_at(weights.data + (corner + c * terms) * sizeof(float), 1, terms), {room.data() + c, width, 1},
                 terms, std::min(kernels.lanes, width - c));
  }
  const Dims strides{0, 1, layout.strides[2] * width, layout.strides[3] * width, layout.strides[4] * width};
  return {weights.type, {layout.shape, strides, -panel.channels.begin}, reinterpret_cast<std::byte*>(room.data())};
}

double product_cycles(const Kernels& kernels, const TermForm& form, int64_t runs, int64_t run, int64_t width) {
  const double vectors = static_cast<double>(width) / static_cast<double>(kernels.lanes);
  if (!form.is_factored()) return static_cast<double>(runs * run) * vectors / static_cast<double>(2 * form.speed());
  // Scaling a vector of sums takes a cycle too.
  const FactoredKernels& costs = *kernels.factored;
  return (costs.triple_cycles * static_cast<double>(runs * ceil_div(run, 3)) + 1) * std::max(vectors, 1.7) +
         costs.block_cycles * static_cast<double>(runs * ceil_div(run, whole_block) + 1);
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

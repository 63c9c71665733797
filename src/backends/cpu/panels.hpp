#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "backends/cpu/context.hpp"

namespace tercel::cpu {

// How one of the dot kernels takes its terms.
struct TermForm {
  static TermForm of(const Kernels& kernels) { return {sizeof(float), 1, kernels.reading}; }
  static TermForm of(const HalfKernels& kernels) { return {sizeof(uint16_t), kernels.group, kernels.reading}; }
  static TermForm factored() { return {sizeof(float), 1, Reading::factored}; }
  static TermForm of(const IntegerKernels& kernels) {
    return {int64_t{sizeof(int32_t)} / kernels.group, kernels.group, kernels.reading, true};
  }

  int64_t per_offset() const { return reading == Reading::squares ? 2 * group : group; }
  // The multiplies that take the time of one on floats.
  int64_t speed() const { return int64_t{sizeof(float)} / bytes; }
  bool is_factored() const { return reading == Reading::factored; }
  bool is_half() const { return !is_integer && bytes == sizeof(uint16_t); }
  // Tells packings apart.
  int64_t key() const {
    return (bytes * 8 + group) * 32 + (keeps_bytes ? 16 : 0) + static_cast<int64_t>(reading) * 2 + (is_integer ? 1 : 0);
  }

  // Of a term of the input, and of a weight.
  int64_t bytes = 0;
  // The terms that go to one sum at once.
  int64_t group = 1;
  Reading reading = Reading::broadcast;
  bool is_integer = false;
  // Whether words are kept as bytes, for a single pixel.
  bool keeps_bytes = false;
};

// How many of `offsets` that lie side by side the kernel takes at once, or 0 if it takes each alone.
int64_t stretch_of(Reading reading, int64_t offsets);
// By how much tiles, where there are any, multiply the speed of a product whose terms lie in runs of `run`.
double tile_gain(const TermForm& form, int64_t run, int64_t pixels);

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
  Reading reading = Reading::broadcast;

  bool is_within(Range range) const { return channels.begin >= range.begin && channels.begin < range.end; }
  // The packed weights for one of the kernel's offsets.
  int64_t row_count() const { return (reading == Reading::factored ? 3 : terms) * width; }
  int64_t header_count() const { return reading == Reading::factored ? factored_header_rows * width : 0; }
};

// Panels of nearly equal widths, none of which crosses a group, for a kernel that takes its terms from runs of
// `run` that lie side by side. A `run` of 0 forbids pairs and lone channels. They come in a `multiple` if they can.
std::vector<Panel> make_panels(const Kernels& kernels, int64_t channels, int64_t groups, const TermForm& form,
                               int64_t run, int64_t multiple = 1);
std::vector<int64_t> channel_starts(const std::vector<Panel>& panels);
int64_t total_width(const std::vector<Panel>& panels);

// The terms of a sum, in runs of `run` that lie side by side in the input. Groups are formed within each run; the last
// group moves back to end with the run, and has weights of zero for the terms that it meets a second time. For
// Reading::lanes and tiles, the whole stretches of groups of all runs come first. For Reading::factored, the offsets
// lead into a staged pixel.
class Terms {
 public:
  // `starts` has the offset of each run. It serves the panels that are like one of `panels`.
  Terms(std::span<const int32_t> starts, int64_t run, std::span<const Panel> panels);

  int64_t count() const { return runs_ * run_; }
  const std::vector<int32_t>& offsets(const Panel& panel) const { return offsets_[panel.paired ? 1 : 0]; }
  // See DotArgs.
  int32_t stretch() const { return static_cast<int32_t>(stretch_); }
  int32_t straight() const { return static_cast<int32_t>(runs_ * straight_groups_); }
  int64_t packed_count(const Panel& panel) const {
    return panel.header_count() + std::ssize(offsets(panel)) * panel.row_count();
  }
  // Of the first channel's weight for `term` among the packed ones. The next channel's is `panel.terms` further.
  int64_t position(const Panel& panel, int64_t term) const;
  // Packs `count` float terms from number `first` on. The rows of `weights` are terms, and its columns channels.
  void pack(const Kernels& kernels, const Panel& panel, const Matrix& weights, int64_t first, int64_t count,
            float* packed) const;

  // These are for Reading::factored, and count floats. There are as many balances as a staged pixel has floats.
  int64_t staged_stride() const { return staged_stride_; }
  int64_t staged_count(int64_t pixels) const { return pixels * staged_stride_ + 2 * (pixels + 3); }
  // `packed(index)` is where that panel lies, with all its weights in place.
  void balance(const Kernels& kernels, std::span<const Panel> panels, const std::function<std::byte*(size_t)>& packed,
               std::byte* balances) const;
  // Stages the pixels of `args`, whose input is then the staged one.
  void stage(const Kernels& kernels, DotArgs& args, const float* balances, float* staged, bool is_new) const;

 private:
  // The terms in each third of the block that has this one of a run.
  int64_t third_at(int64_t in_run) const;
  // Where in a run its last group begins.
  int64_t last_start(int64_t group) const;
  // The number of the offset for one group of one run.
  int64_t row_of(const Panel& panel, int64_t run, int64_t group) const;

  // For panels that are not paired, and for those that are.
  std::array<std::vector<int32_t>, 2> offsets_;
  int64_t runs_;
  int64_t run_;
  int64_t stretch_;
  // In each run.
  int64_t straight_groups_;
  std::vector<int32_t> starts_;
  int64_t staged_stride_ = 0;
};

// A Dot's `weights` as they are best read for one panel. Floats whose taps lie innermost, as ONNX has them, would be
// read once for each tap, an element at a time; so the panel's are turned in `room`, to have their channels innermost.
Array weights_for(const Kernels& kernels, const Panel& panel, const Array& weights, std::vector<float>& room);

// Of a product's arithmetic for one pixel, with `runs` of `run` terms.
double product_cycles(const Kernels& kernels, const TermForm& form, int64_t runs, int64_t run, int64_t width);

// For a layer whose arithmetic takes `cycles`, while its weights stream in from beyond the cache.
double with_streaming(double cycles, int64_t weight_bytes);

}  // namespace tercel::cpu

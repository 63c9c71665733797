#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "backends/cpu/layer.hpp"
#include "backends/cpu/panels.hpp"

namespace tercel::cpu {

// Convolutions and matrix products, straight from the definition. The dot kernel finds each term through a table of
// offsets, so there is no im2col; where a window hangs over the border, it reads from a band of rows with a halo. This
// class has the geometry, and those derived from it the arithmetic.
class DotLayer : public Layer {
 public:
  // The terms that lie side by side in the input, where a group has `depth` channels.
  static int64_t run_of(const Dot& dot, int64_t depth) {
    const WindowAxis& across = dot.window[1];
    return depth * (dot.groups == 1 && across.dilation == 1 && across.spread == 1 ? across.size : 1);
  }

  // Does all that only a layer that will run needs.
  virtual void prepare(Context& context);
  Range input_rows(int64_t row) const override { return window_rows(dot_.window[0], row); }
  void run(const Operands& operands, Range rows, Range channels, std::byte* scratch) const override;

 protected:
  struct Form {
    TermForm terms;
    // Whether the image's own elements are such terms.
    bool is_native = true;
    // Tells apart the packings of one constant that the above does not.
    int64_t variant = 0;
    bool may_pair = true;
    // A longer sum is taken in parts, so that a panel of weights stays in the cache. 0 forbids that.
    int64_t longest_sum = 0;
  };

  // A transposed convolution is an ordinary one for each phase: the outputs that lie `spread` apart. Others have one.
  // Each part of a long sum counts as a phase too.
  struct Phase {
    int64_t row;
    int64_t column;
    // Which of the phase's taps, and which input channels of each.
    Range taps;
    Range depth;
    bool is_first;
    bool is_last;
    Terms terms;
    // Where the balances of factored weights, and then each panel's weights, begin in the packed form, in bytes.
    int64_t balances = 0;
    std::vector<int64_t> positions;
  };

  // Outputs that follow each other from (y, x) on, for one panel.
  struct Block {
    const Operands& operands;
    int64_t y;
    int64_t x;
    const Phase& phase;
    const Panel& panel;
    // Whether the last call had other inputs.
    bool has_new_inputs;
    // Room for the staged pixels, and for at least 4 bytes each, which stays as it is between calls.
    std::byte* scratch;
    const std::byte* balances;
  };

  DotLayer(const Context& context, NodeId id, const Form& form);

  // Writes `count` terms that stand for zero.
  virtual void fill(std::byte* terms, int64_t count) const = 0;
  // Writes the dense terms of `count` pixels, which are the rows of `pixels`.
  virtual void stage(const Matrix& pixels, int64_t count, std::byte* terms) const = 0;
  virtual int64_t packed_bytes(const Terms& terms, const Panel& panel) const = 0;
  // Packs the terms with these `numbers`, in order. The rows of `weights` are terms, and its columns channels.
  virtual void pack(const Terms& terms, const Panel& panel, const Matrix& weights, Range numbers,
                    std::byte* packed) const = 0;
  // `args` lacks only what depends on the arithmetic; its weights are the packed panel's.
  virtual void multiply(DotArgs args, const Block& block) const = 0;

  Dot dot_;
  // The input channels of one group.
  int64_t depth_;
  int64_t run_ = 0;
  std::vector<Panel> panels_;
  std::vector<Phase> phases_;

 private:
  struct AxisPhase {
    std::vector<int64_t> taps;
    // Where each tap reads for the phase's first output.
    std::vector<int64_t> positions;
    int64_t outputs = 0;
  };

  struct Axis {
    Axis(const WindowAxis& window, int64_t outputs);
    // The inputs that `count` outputs of every phase read.
    int64_t span(int64_t count) const { return (count - 1) * stride + reach; }
    int64_t steps() const { return phases[0].outputs; }

    int64_t stride;
    int64_t spread;
    int64_t first;
    int64_t reach;
    std::vector<AxisPhase> phases;
  };

  void plan_band(const Context& context);
  std::vector<int32_t> run_starts(const AxisPhase& down, const AxisPhase& across) const;
  int64_t plan_phases();
  void add_phases(int64_t row, int64_t column, std::span<const Panel> served);
  void pack_all(const Array& weights, std::byte* packed, Range channels) const;
  Image fill_band(const Image& image, Range steps, Range present, std::byte* memory) const;
  void run_phase(const Operands& whole, const Image& input, const Phase& phase, Range rows, Range channels,
                 const std::byte* weights, std::byte* scratch) const;

  Form form_;
  size_t input_count_;
  Strided weight_layout_;
  DType weight_type_;
  Axis vertical_;
  Axis horizontal_;
  bool streams_ = false;
  int64_t block_pixels_ = 0;

  // 0 if the input is read where it lies.
  int64_t band_row_terms_ = 0;
  int64_t band_steps_ = 0;
  // In the scratch memory, after the band.
  int64_t block_position_ = 0;
  int64_t weights_position_ = 0;
  Constant::Elements packed_;
};

}  // namespace tercel::cpu

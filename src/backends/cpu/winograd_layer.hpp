#pragma once

#include <cstddef>
#include <vector>

#include "backends/cpu/layer.hpp"
#include "backends/cpu/panels.hpp"

namespace tercel::cpu {

// 3x3 convolutions by Winograd's F(size x size, 3x3): tiles are transformed, each position of a tile is one matrix
// product, and the products are transformed back. Likewise for 3, 5 or 7 rows of taps, but only down
// each column of outputs, a "line"; a row of taps then counts as the channels of one pixel. This class has the
// geometry, and those derived from it the arithmetic.
class WinogradLayer : public Layer {
 public:
  enum class Kind : uint8_t { unsuited, square, line };
  static Kind kind_of(const Context& context, NodeId id);

  // Does all that only a layer that will run needs.
  void prepare(Context& context);
  Range input_rows(int64_t row) const override { return window_rows(window_[0], row); }
  void run(const Operands& operands, Range rows, Range channels, std::byte* scratch) const override;

 protected:
  // Halves are rounded where the transform left them as floats.
  WinogradLayer(const Context& context, NodeId id, int size, const TermForm& form);

  virtual void transform_inputs(const WinogradTiles& tiles, const Source& input, int64_t top, int64_t left) const = 0;
  virtual void multiply(const DotArgs& args, float* products, int64_t tile_stride) const = 0;
  // The tiles begin at the first of `rows`, and at `channel`.
  virtual void transform_outputs(const WinogradTiles& tiles, const Operands& operands, Range rows,
                                 int64_t channel) const = 0;
  // Writes the panel's weights for each position in turn, over zeros. `weights` may lie at any alignment.
  virtual void pack(const Array& weights, const Panel& panel, std::byte* packed) const = 0;

  Window window_;
  int size_;
  bool is_line_;
  // The terms of one position's sum.
  int64_t depth_;
  int64_t positions_;
  std::vector<Panel> panels_;
  Terms terms_;
  // Tells apart the packings of one constant for one size.
  int64_t variant_ = 0;

 private:
  int64_t packed_bytes(const Panel& panel) const { return terms_.packed_count(panel) * form_.bytes; }
  // An odd number of cache lines, so that the positions of a tile fall into different sets.
  int64_t position_stride(int64_t tile_lanes) const;
  // Factored weights have the balances for each position before all the panels.
  int64_t balance_bytes() const { return terms_.staged_stride() * form_.bytes; }
  WinogradTiles multiply_positions(const WinogradTiles& inputs, const Panel& panel, const std::byte* weights,
                                   bool is_first) const;

  TermForm form_;
  int64_t per_row_;

  // Of one position of one tile, before the product and after it.
  int64_t input_lanes_;
  int64_t product_lanes_;
  int64_t block_tiles_ = 0;
  Constant::Elements packed_;
};

}  // namespace tercel::cpu

// The scales and zero points of quantized operators.
#pragma once

#include <cstdint>
#include <optional>

#include "graph/ops_quantized.hpp"
#include "import/onnx/node.hpp"

namespace tercel::onnx {

// Throws at load if constants among the node's inputs make no grid. The zero point follows the scale. Where they are
// lists, they run along `axis` of input `integers`.
void check_grid(const Node& node, size_t scale, std::optional<size_t> integers = {}, int64_t axis = 0);

// The grid of integers of `type` and `shape`, with parameters that are single, a list along `axis`, or shaped to
// broadcast.
Grid grid_along(Value scale, Value zero, DType type, const Dims& shape, int64_t axis);

// Repeats each element of `parameter` `block` times along `axis`, up to `size` in all.
Value repeated_in_blocks(Value parameter, int axis, int64_t block, int64_t size);

// The attributes of QuantizeLinear and DequantizeLinear. The members take the node's inputs.
class Linear {
 public:
  explicit Linear(Node& node);

  // Of DequantizeLinear. The operand has no integers if they are floats.
  Value dequantized(const Inputs& in) const;
  Quantized operand(const Inputs& in) const;
  // Of QuantizeLinear. There is no target unless the result is a plain integer.
  Value quantized(const Inputs& in, bool saturates) const;
  std::optional<Target> target(const Inputs& in) const;

 private:
  DType stored_type(const Inputs& in) const { return output_type_.value_or(in[2] ? in[2].type() : DType::uint8); }
  Grid grid(const Inputs& in, DType type) const;
  Grid grid_of(const Dims& shape, Value scale, Value zero, DType type) const;
  // For floats: the scale, and any zero point, as float32.
  Grid real_grid(const Inputs& in) const;

  int64_t axis_;
  int64_t block_;
  std::optional<DType> output_type_;
};

}  // namespace tercel::onnx

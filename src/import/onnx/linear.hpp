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

// The attributes of QuantizeLinear and DequantizeLinear. The members take the node's inputs.
class Linear {
 public:
  explicit Linear(Node& node);

  // Of DequantizeLinear.
  Quantized operand(const Inputs& in) const { return {in[0], grid(in, in[0].type())}; }
  DType real_type(const Inputs& in) const { return output_type_.value_or(in[1].type()); }
  // Of QuantizeLinear.
  Target target(const Inputs& in) const;

 private:
  Grid grid(const Inputs& in, DType type) const;

  int64_t axis_;
  int64_t block_;
  std::optional<DType> output_type_;
};

}  // namespace tercel::onnx

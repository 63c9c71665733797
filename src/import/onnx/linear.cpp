// Operators between real numbers and integers.
#include "import/onnx/linear.hpp"

#include "base/arithmetic.hpp"
#include "import/formulas.hpp"
#include "import/onnx/tensor.hpp"
#include "import/rearrange.hpp"
#include "tensor/element.hpp"

namespace tercel::onnx {
namespace {

void check_scales(const Constant& scales) {
  const Constant::Elements elements = scales.elements();
  with_element_type(scales.type(), [&]<class T>(std::type_identity<T>) {
    for (const T element : std::span(reinterpret_cast<const T*>(elements.get()), scales.shape().count())) {
      check_scale(static_cast<double>(element));
    }
  });
}

// Repeats each element of `parameter` `block` times along `axis`, up to `size` in all.
Value repeated_in_blocks(Value parameter, int axis, int64_t block, int64_t size) {
  Dims repeated = parameter.shape();
  repeated.insert(axis + 1, std::min(block, size));
  Dims merged = parameter.shape();
  merged[axis] *= repeated[axis + 1];
  return slice(reshape(broadcast(unsqueeze(parameter, {axis + 1}), repeated), merged), axis, 0, size);
}

Lowering quantize_linear(Node& node) {
  node.without_effect({"saturate"});  // it concerns float8
  const int64_t precision = node.integer("precision", 0);
  if (precision != 0 && element_type(precision) != DType::float32) unsupported("only float32 precision is supported");
  return [linear = Linear(node)](const Inputs& in) { return quantize(cast(in[0], DType::float32), linear.target(in)); };
}

Lowering dequantize_linear(Node& node) {
  return
      [linear = Linear(node)](const Inputs& in) { return cast(dequantize(linear.operand(in)), linear.real_type(in)); };
}

Lowering dynamic_quantize_linear(Node& node) {
  if (node.output_count() > 3) invalid_model("expected at most 3 outputs");
  return [](const Inputs& in) {
    const Quantized y = quantize_dynamically(in[0], axes_between(0, in[0].rank()));
    return std::vector{y.integers, reshape(y.grid.scale, {}), reshape(y.grid.zero, {})};
  };
}

}  // namespace

void check_grid(const Node& node, size_t scale, std::optional<size_t> integers, int64_t axis) {
  const ConstantPtr scales = node.constant_input(scale);
  if (!scales) return;
  check_scales(*scales);
  const int64_t count = scales->shape().count();
  if (const ConstantPtr zeros = node.constant_input(scale + 1); zeros && zeros->shape().count() != count) {
    invalid_model("there are ", count, " scales, but ", zeros->shape().count(), " zero points");
  }
  const ConstantPtr x = integers ? node.constant_input(*integers) : nullptr;
  if (x && count != 1 && scales->shape().rank() == 1 && count != x->shape()[normal_axis(axis, x->shape().rank())]) {
    invalid_model(count, " scales do not fit axis ", axis, " of ", x->type(), x->shape());
  }
}

Grid grid_along(Value scale, Value zero, DType type, const Dims& shape, int64_t axis) {
  scale = widened(scale);
  if (scale.rank() <= 1) return make_grid(scale, zero, type, shape, axis);
  const Grid list = make_grid(reshape(scale, {-1}), zero ? reshape(zero, {-1}) : zero, type, {scale.count()});
  return {scale, list.zero.count() == 1 ? list.zero : reshape(list.zero, scale.shape())};
}

Linear::Linear(Node& node) : axis_(node.integer("axis", 1)), block_(node.integer("block_size", 0)) {
  if (block_ < 0) invalid_model("block_size ", block_, " is negative");
  if (const int64_t code = node.integer("output_dtype", 0); code != 0) output_type_ = element_type(code);
  check_grid(node, 1, block_ != 0 ? std::nullopt : std::optional<size_t>(0), axis_);
}

Target Linear::target(const Inputs& in) const {
  return {grid(in, output_type_.value_or(in[2] ? in[2].type() : DType::uint8))};
}

Grid Linear::grid(const Inputs& in, DType type) const {
  const Dims shape = in[0].shape();
  const Value scale = in[1];
  if (block_ == 0) return make_grid(widened(scale), in[2], type, shape, axis_);
  const int axis = normal_axis(axis_, shape.rank());
  Dims blocks = shape;
  blocks[axis] = ceil_div(shape[axis], block_);
  if (scale.shape() != blocks) invalid_model("expected the scales ", blocks, " for ", shape, ", got ", scale.shape());
  const Grid coarse = grid_along(scale, in[2], type, blocks, axis);
  const auto spread = [&](Value x) { return x.count() == 1 ? x : repeated_in_blocks(x, axis, block_, shape[axis]); };
  return {spread(coarse.scale), spread(coarse.zero)};
}

Operators linear_operators() {
  return {
      {"DequantizeLinear", 2, 3, dequantize_linear},
      {"DynamicQuantizeLinear", 1, 1, dynamic_quantize_linear},
      {"QuantizeLinear", 2, 3, quantize_linear},
      {"com.microsoft.DequantizeLinear", 2, 3, dequantize_linear},
      {"com.microsoft.QuantizeLinear", 2, 3, quantize_linear},
  };
}

}  // namespace tercel::onnx

// Operators between real numbers and integers.
#include "import/onnx/linear.hpp"

#include "base/arithmetic.hpp"
#include "graph/ops_coded.hpp"
#include "import/formulas.hpp"
#include "import/onnx/tensor.hpp"
#include "import/rearrange.hpp"
#include "tensor/element.hpp"

namespace tercel::onnx {
namespace {

void check_scales(const Constant& scales) {
  if (is_coded(scales.type())) return;  // planning checks them, once they are decoded
  const Constant::Elements elements = scales.elements();
  with_element_type(scales.type(), [&]<class T>(std::type_identity<T>) {
    for (const T element : std::span(reinterpret_cast<const T*>(elements.get()), scales.shape().count())) {
      check_scale(static_cast<double>(element));
    }
  });
}

Lowering quantize_linear(Node& node) {
  const int64_t precision = node.integer("precision", 0);
  if (precision != 0 && element_type(precision) != DType::float32) unsupported("only float32 precision is supported");
  return [linear = Linear(node), saturates = node.flag("saturate", true)](const Inputs& in) {
    return linear.quantized(in, saturates);
  };
}

Lowering dequantize_linear(Node& node) {
  return [linear = Linear(node)](const Inputs& in) { return linear.dequantized(in); };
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

Value repeated_in_blocks(Value parameter, int axis, int64_t block, int64_t size) {
  Dims repeated = parameter.shape();
  repeated.insert(axis + 1, std::min(block, size));
  Dims merged = parameter.shape();
  merged[axis] = checked_multiply(merged[axis], repeated[axis + 1]);
  return slice(reshape(broadcast(unsqueeze(parameter, {axis + 1}), repeated), merged), axis, 0, size);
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

Quantized Linear::operand(const Inputs& in) const {
  const Value integers = decode(in[0]);
  return is_float(integers.type()) ? Quantized() : Quantized{integers, grid(in, integers.type())};
}

Value Linear::dequantized(const Inputs& in) const {
  const DType type = output_type_.value_or(in[1].type() == DType::float8_e8m0fnu ? DType::float32 : in[1].type());
  if (const Quantized x = operand(in); x.integers) return cast(dequantize(x), type);
  const auto [scale, zero] = real_grid(in);
  return cast((zero ? widened(in[0]) - zero : widened(in[0])) * scale, type);
}

std::optional<Target> Linear::target(const Inputs& in) const {
  return is_coded(stored_type(in)) ? std::nullopt : std::optional(Target{grid(in, stored_type(in))});
}

Value Linear::quantized(const Inputs& in, bool saturates) const {
  const Value x = cast(in[0], DType::float32);
  if (const std::optional<Target> plain = target(in)) return quantize(x, *plain);
  const DType type = stored_type(in);
  if (type < DType::int4) {
    const auto [scale, zero] = real_grid(in);
    return encode(zero ? x / scale + zero : x / scale, type, saturates);
  }
  const bool is_signed = type == DType::int4 || type == DType::int2;
  const int count = 1 << bits_of(type);
  const int lowest = is_signed ? -count / 2 : 0;
  return encode(clamp(quantize(x, {grid(in, is_signed ? DType::int8 : DType::uint8)}), lowest, lowest + count - 1),
                type);
}

Grid Linear::real_grid(const Inputs& in) const {
  const Value scale = widened(in[1]);
  const Value spread = grid_of(in[0].shape(), scale, {}, DType::int8).scale;
  if (!in[2] || scale.count() == 1) return {spread, in[2] ? reshape(widened(in[2]), {}) : Value()};
  const Value zero = reshape(widened(in[2]), scale.shape());
  if (block_ == 0) return {spread, reshape(zero, spread.shape())};
  return {spread, repeated_in_blocks(zero, normal_axis(axis_, zero.rank()), block_, in[0].size(axis_))};
}

Grid Linear::grid(const Inputs& in, DType type) const {
  return grid_of(in[0].shape(), in[1], in[2] ? decode(in[2]) : Value(), type);
}

Grid Linear::grid_of(const Dims& shape, Value scale, Value zero, DType type) const {
  if (block_ == 0) return make_grid(widened(scale), zero, type, shape, axis_);
  const int axis = normal_axis(axis_, shape.rank());
  Dims blocks = shape;
  blocks[axis] = ceil_div(shape[axis], block_);
  if (scale.shape() != blocks) invalid_model("expected the scales ", blocks, " for ", shape, ", got ", scale.shape());
  const Grid coarse = grid_along(scale, zero, type, blocks, axis);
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

// A Dot has one constant zero point on each side, and one scale for each output. Whatever else a grid holds is expanded
// here, by (x - a)(w - b) = xw - a * sum(w - b) - b * sum(x).
#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "base/error.hpp"
#include "graph/ops_integer.hpp"
#include "graph/ops_quantized.hpp"

namespace tercel {
namespace {

// One kind of product. Its results have their outputs along the last axis.
struct Product {
  std::function<Value(Value x, Value weights, const Summing& summing)> sums;
  // The smallest operands of ones whose products still broadcast against the result.
  Dims x_of_ones;
  Dims weights_of_ones;
};

// The zero point, if it is one constant throughout.
std::optional<int32_t> shared_zero(Value zero) {
  if (!zero.is_constant() || zero.count() == 0) return std::nullopt;
  const std::vector<int64_t> all = zero.integers();
  return std::ranges::count(all, all[0]) == std::ssize(all) ? std::optional(static_cast<int32_t>(all[0]))
                                                            : std::nullopt;
}

Value ones(Value like, const Dims& shape) { return broadcast(like.builder().scalar(1, like.type()), shape); }

bool varies_by_output_only(Value x) { return x.rank() == 0 || x.count() == x.size(-1); }

// Throws if the grid varies along an axis of x from `first` up to, but without, `last`.
void expect_uniform(const Quantized& x, int first, int last) {
  for (const Value parameter : {x.grid.scale, x.grid.zero}) {
    if (!parameter) continue;
    const Dims sizes = broadcast_shapes(parameter.shape(), Dims::filled(x.integers.rank(), 1));
    if (sizes.rank() != x.integers.rank() || sizes.slice(first, last).count() != 1) {
      unsupported("the quantization ", parameter.shape(), " of ", x.integers.shape(), " varies within a sum");
    }
  }
}

void expect_factors(Value x, Value weights) {
  if (!is_narrow(x.type()) || x.type() == DType::uint16 || !is_narrow(weights.type()) || size_of(weights.type()) > 1) {
    unsupported("expected uint8, int8 or int16 times uint8 or int8, got ", x.type(), " times ", weights.type());
  }
}

// Both grids must broadcast against the result.
Value multiply(const Product& product, const Quantized& x, const Quantized& weights, Value bias, const Target& target) {
  const DType type = sum_type(x.integers.type());
  const Value unit = x.grid.scale ? x.grid.scale * weights.grid.scale : Value();
  const Value scales = unit ? in_steps(unit, target) : Value();
  const auto x_zero = shared_zero(x.grid.zero);
  const auto weight_zero = shared_zero(weights.grid.zero);
  if (bias) bias = reshape(bias, {bias.count()});
  const Value real_bias = bias && is_float(bias.type()) ? bias : Value();
  Summing summing{bias && !real_bias ? cast(bias, type) : Value(), {}, x_zero.value_or(0), weight_zero.value_or(0)};

  // The sums of `left`, less `left_zero`, with the weights less theirs.
  const auto centred_sums = [&](Value left, const Summing& rest) {
    const Value sums = product.sums(left, weights.integers, rest);
    if (weight_zero) return sums;
    const Value totals =
        product.sums(left, ones(weights.integers, product.weights_of_ones), {.image_zero = rest.image_zero});
    return sums - totals * cast(weights.grid.zero, type);
  };
  Value correction;
  if (!x_zero) {
    correction = -centred_sums(ones(x.integers, product.x_of_ones), {.weight_zero = summing.weight_zero}) *
                 cast(x.grid.zero, type);
    if (varies_by_output_only(correction)) {
      correction = reshape(correction, {correction.count()});
      summing.bias = summing.bias ? summing.bias + correction : correction;
      correction = {};
    }
  }
  if (scales && weight_zero && !correction && varies_by_output_only(scales)) summing.scales = scales;
  Value result = centred_sums(x.integers, summing);
  if (correction) result = result + correction;
  if (!scales) return result;
  if (!summing.scales) result = cast(result, DType::float32) * scales;
  return quantize_steps(real_bias ? result + in_steps(real_bias, target) : result, target);
}

// Checks the grids of a convolution, and gives the weights with theirs along the last axis.
Quantized by_output(const Quantized& x, Quantized weights) {
  if (x.integers.rank() < 3 || weights.integers.rank() != x.integers.rank()) {
    invalid_model("the weights ", weights.integers.shape(), " do not fit the image ", x.integers.shape());
  }
  expect_factors(x.integers, weights.integers);
  expect_uniform(x, 1, x.integers.rank());
  expect_uniform(weights, 1, weights.integers.rank());
  for (Value* parameter : {&weights.grid.scale, &weights.grid.zero}) {
    if (*parameter && parameter->rank() > 0) *parameter = reshape(*parameter, {parameter->count()});
  }
  return weights;
}

// Each group has a sum of its own.
Dims filter_of_ones(Value weights, int64_t groups) {
  Dims shape = weights.shape();
  if (groups == 1) shape[0] = 1;
  return shape;
}

// A right operand of int16 is taken a byte at a time.
Value matrix_sums(Value a, Value b, const Summing& summing) {
  if (b.type() != DType::int16) return matmul(a, b, summing);
  const Value low = cast(b, DType::uint8);
  const Value high = cast((b - cast(low, b.type())) / 256.0, DType::int8);
  const Value low_sums = matmul(a, low, {summing.bias, {}, summing.image_zero, summing.weight_zero & 255});
  const Value sums = low_sums + matmul(a, high, {{}, {}, summing.image_zero, summing.weight_zero >> 8}) * 256.0;
  return summing.scales ? cast(sums, DType::float32) * summing.scales : sums;
}

}  // namespace

Value convolve(const Quantized& x, const Quantized& weights, Value bias, std::span<const WindowAxis> window,
               int64_t groups, const Target& target) {
  const Quantized filters = by_output(x, weights);
  std::vector<WindowAxis> axes(window.begin(), window.end());
  Value image = x.integers;
  Dims patch = image.shape();
  if (!shared_zero(x.grid.zero) && x.grid.zero.count() == 1) {
    // Once the padding is part of the image, every window has the same sum of weights.
    image = take_padding(image, axes, x.grid.zero);
    patch[0] = 1;
    for (int i = 0; i < std::ssize(axes); ++i) {
      patch[i + 1] = WindowAxis{.size = filters.integers.size(i + 1), .dilation = axes[i].dilation}.reach();
    }
  }
  const auto sums = [&](Value a, Value b, const Summing& summing) { return convolve(a, b, summing, axes, groups); };
  return multiply({sums, patch, filter_of_ones(filters.integers, groups)}, {image, x.grid}, filters, bias, target);
}

Value convolve_transposed(const Quantized& x, const Quantized& weights, Value bias, std::span<const WindowAxis> window,
                          int64_t groups, const Target& target) {
  const Quantized filters = by_output(x, weights);
  const auto sums = [&](Value a, Value b, const Summing& summing) {
    return convolve_transposed(a, b, summing, window, groups);
  };
  return multiply({sums, x.integers.shape(), filter_of_ones(filters.integers, groups)}, x, filters, bias, target);
}

Value matmul(const Quantized& a, const Quantized& b, Value bias, const Target& target) {
  const int a_rank = a.integers.rank();
  const int b_rank = b.integers.rank();
  if (a_rank == 0 || b_rank == 0)
    invalid_model("cannot multiply the matrices ", a.integers.shape(), " and ", b.integers.shape());
  if (a_rank == 1 || b_rank == 1) {
    // A vector is a matrix of one row on the left, and of one column on the right.
    const Quantized rows{a_rank == 1 ? reshape(a.integers, {1, a.integers.count()}) : a.integers, a.grid};
    expect_uniform(b, 0, b_rank == 1 ? 1 : 0);
    const Quantized columns{b_rank == 1 ? reshape(b.integers, {b.integers.count(), 1}) : b.integers, b.grid};
    const Value result = matmul(rows, columns, bias, target);
    Dims shape = result.shape();
    if (a_rank == 1) shape.erase(shape.rank() - 2);
    if (b_rank == 1) shape.erase(shape.rank() - 1);
    return reshape(result, shape);
  }
  expect_uniform(a, a_rank - 1, a_rank);
  expect_uniform(b, b_rank - 2, b_rank - 1);
  if (a.integers.type() != DType::int16 || b.integers.type() != DType::int16) expect_factors(a.integers, b.integers);
  Quantized right = b;
  // The run-time product of two single scales then needs no step that repeats it.
  if (a.grid.scale && !a.grid.scale.is_constant() && a.grid.scale.count() == 1 && b.grid.scale.count() == 1)
    right.grid.scale = as_list(b.grid.scale, b.integers.size(-1));
  return multiply({matrix_sums, {1, a.integers.size(-1)}, {b.integers.size(-2), 1}}, a, right, bias, target);
}

}  // namespace tercel

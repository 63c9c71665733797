#include "graph/ops_quantized.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "graph/ops_integer.hpp"

namespace tercel {
namespace {

Value real(Value x) { return cast(x, DType::float32); }
Value minus(Value x, Value amount) { return as_literal(amount) == 0 ? x : x - amount; }
Value times(Value x, Value factor) { return as_literal(factor) == 1 ? x : x * factor; }

// `levels` are float32 or integers, on the grid; the result is in steps of the target.
Value steps_of(Value levels, const Grid& grid, const Target& target) {
  return times(minus(real(levels), real(grid.zero)), in_steps(grid.scale, target));
}

Value steps_of(const Quantized& x, const Target& target) { return steps_of(x.integers, x.grid, target); }

// Applies the target's bounds to x, which is in its steps and has its zero point at `origin`. A bound is left out where
// saturation does as much.
Value bounded(Value x, const Target& target, double origin = 0) {
  const auto bound = [&](Op op, double limit) {
    if (std::isinf(limit)) return x;
    if (!target.grid.scale) return apply(op, x, limit);
    const auto scale = as_literal(target.grid.scale);
    const auto zero = as_literal(target.grid.zero);
    if (!scale || !zero) return apply(op, x, limit / target.grid.scale);
    const double steps = std::nearbyint(static_cast<float>(limit / *scale));
    const auto [lowest, highest] = integer_range(target.grid.zero.type());
    return (op == Op::max ? steps + *zero <= lowest : steps + *zero >= highest) ? x : apply(op, x, steps + origin);
  };
  x = bound(Op::max, target.low);
  return bound(Op::min, target.high);
}

// `levels` are integers on the grid, or float32 between them.
Value from_levels(Value levels, const Grid& grid, const Target& target) {
  if (!is_same_grid(grid, target.grid)) return quantize_steps(steps_of(levels, grid, target), target);
  if (levels.type() == grid.zero.type() && std::isinf(target.low) && std::isinf(target.high)) return levels;
  const auto zero = as_literal(grid.zero);
  if (!zero || !as_literal(grid.scale) || !is_narrow(grid.zero.type())) {
    return quantize_steps(minus(real(levels), real(grid.zero)), target);
  }
  return round_to(grid.zero.type(), bounded(real(levels), target, *zero), 0.0);
}

void expect_per_tensor(const Quantized& x) {
  if (!is_narrow(x.integers.type()) || !is_per_tensor(x.grid)) {
    unsupported("expected 8 or 16 bits with one scale, got ", x.integers.type(), " with ", x.grid.scale.count());
  }
}

bool is_same_parameter(Value a, Value b) {
  if (!a || !b || a.type() != b.type() || a.shape() != b.shape()) return false;
  return a.id() == b.id() || (a.is_constant() && b.is_constant() && a.reals() == b.reals());
}

// Every pattern of 16 bits, in order.
ConstantPtr all_patterns() {
  constexpr int64_t count = int64_t{1} << 16;
  static const ConstantPtr patterns = Constant::encoded(DType::uint16, {count}, [](std::byte* elements) {
    auto* first = reinterpret_cast<uint16_t*>(elements);
    std::iota(first, first + count, uint16_t{0});
  });
  return patterns;
}

}  // namespace

void check_scale(double scale) {
  if (!(scale > 0) || std::isinf(scale)) invalid_model("the scale ", scale, " is not positive and finite");
}

Grid make_grid(Value scale, Value zero, DType type, const Dims& shape, int64_t axis) {
  if (!zero) zero = scale.builder().scalar(0, type);
  if (zero.type() != type) invalid_model("expected a zero point of ", type, ", got ", zero.type());
  if (!is_float(scale.type())) invalid_model("expected a float scale, got ", scale.type());
  if (scale.is_constant()) std::ranges::for_each(scale.reals(), check_scale);
  const auto aligned = [&](Value list, const char* what) {
    if (list.count() == 1) return reshape(list, {});
    const int along = normal_axis(axis, shape.rank());
    if (list.count() != shape[along]) invalid_model(list.count(), what, " do not fit axis ", along, " of ", shape);
    Dims sizes = Dims::filled(shape.rank(), 1);
    sizes[along] = shape[along];
    return reshape(list, sizes);
  };
  return {aligned(real(scale), " scales"), aligned(zero, " zero points")};
}

bool is_per_tensor(const Grid& grid) { return grid.scale.count() == 1 && grid.zero.count() == 1; }

bool is_same_grid(const Grid& a, const Grid& b) {
  return is_same_parameter(a.scale, b.scale) && is_same_parameter(a.zero, b.zero);
}

Value in_steps(Value scale, const Target& target) { return target.grid.scale ? scale / target.grid.scale : scale; }

Value dequantize(const Quantized& x) { return steps_of(x, {}); }

Value quantize_steps(Value x, const Target& target) {
  x = bounded(x, target);
  if (!target.grid.scale) return x;
  const DType type = target.grid.zero.type();
  if (is_narrow(type)) return round_to(type, x, real(target.grid.zero));
  const auto [lowest, highest] = integer_range(type);
  const Value whole = cast(apply(Op::round, x), DType::float64) + cast(target.grid.zero, DType::float64);
  return cast(clamp(whole, lowest, highest), type);
}

Value quantize(Value x, const Target& target) { return quantize_steps(in_steps(real(x), target), target); }

Value requantize(const Quantized& x, const Target& target) { return from_levels(x.integers, x.grid, target); }

Value tabulate(Value integers, const std::function<Value(Value)>& function) {
  // Any function of 8 bits becomes a Lookup in the passes.
  if (size_of(integers.type()) == 1) return function(integers);
  return gather(function(cast(integers.builder().constant(all_patterns()), integers.type())), integers, 0);
}

Quantized quantize_dynamically(Value x, const Dims& axes) {
  const auto extreme = [&](Reduction kind) {
    const Value result = reduce(x, kind, axes);
    return result.count() == 1 ? reshape(result, {}) : result;
  };
  const Value low = min(extreme(Reduction::min), 0.0);
  const Value span = max(extreme(Reduction::max), 0.0) - low;
  const Value scale = select(equal(span, 0.0), 1.0, span / 255.0);
  const Grid grid{scale, round_to(DType::uint8, -low / scale, 0.0)};
  return {quantize(x, {grid}), grid};
}

Value add(const Quantized& a, const Quantized& b, const Target& target) {
  const Value left = steps_of(a, target);
  return quantize_steps(left + steps_of(b, target), target);
}

Value subtract(const Quantized& a, const Quantized& b, const Target& target) {
  const Value left = steps_of(a, target);
  return quantize_steps(left - steps_of(b, target), target);
}

Value multiply(const Quantized& a, const Quantized& b, const Target& target) {
  const Value left = minus(real(a.integers), real(a.grid.zero));
  const Value product = left * minus(real(b.integers), real(b.grid.zero));
  return quantize_steps(times(product, in_steps(a.grid.scale * b.grid.scale, target)), target);
}

Value concat(std::span<const Quantized> pieces, int64_t axis, const Target& target) {
  if (target.grid.scale && !is_per_tensor(target.grid)) {
    return quantize(concat(pieces, axis, {}), target);
  }
  std::vector<Value> alike;
  for (const Quantized& piece : pieces) alike.push_back(requantize(piece, target));
  return concat(alike, axis);
}

Value pool(const Quantized& x, Pooling kind, std::span<const WindowAxis> window, bool round_up, const Target& target) {
  expect_per_tensor(x);
  Value levels = pool(x.integers, kind, window, round_up);
  if (kind == Pooling::padded_average && as_literal(x.grid.zero) != 0) {
    // The padding holds the zero point, where a Pool would read 0.
    const Dims shape = levels.shape();
    std::vector<WindowAxis> inner(window.begin(), window.end());
    const Value padded = take_padding(x.integers, inner, x.grid.zero);
    levels = pool(padded, Pooling::average, inner, round_up);
    for (int axis = 1; axis + 1 < shape.rank(); ++axis) levels = slice(levels, axis, 0, shape[axis]);
  }
  return from_levels(levels, x.grid, target);
}

Value resize(const Quantized& x, Resampling rows, Resampling columns, const Target& target) {
  expect_per_tensor(x);
  return from_levels(resize(x.integers, std::move(rows), std::move(columns)), x.grid, target);
}

Value reduce(const Quantized& x, Reduction kind, const Dims& axes, const Target& target) {
  expect_per_tensor(x);
  if (kind == Reduction::mean) return from_levels(narrow_mean(x.integers, axes), x.grid, target);
  // No product is exact, but those of float64 are left to the host, which takes the factors in order.
  if (kind == Reduction::product) return quantize(reduce(cast(dequantize(x), DType::float64), kind, axes), target);
  const Value result = reduce(x.integers, kind, axes);
  if (kind != Reduction::sum) return from_levels(result, x.grid, target);
  const Grid summed{x.grid.scale, real(x.grid.zero) * terms_of(result, x.integers)};
  return quantize_steps(steps_of(result, summed, target), target);
}

Value softmax(const Quantized& x, int64_t axis, double beta, const Target& target) {
  expect_per_tensor(x);
  const Value peak = real(reduce(x.integers, beta < 0 ? Reduction::min : Reduction::max, {axis}));
  const Value distance = round_to(size_of(x.integers.type()) == 1 ? DType::uint8 : DType::uint16,
                                  beta < 0 ? real(x.integers) - peak : peak - real(x.integers), 0.0);
  // As integers, the powers have an exact sum.
  const Value powers = tabulate(distance, [&](Value steps) {
    return round_to(DType::uint16, apply(Op::exp, real(steps) * (x.grid.scale * -std::abs(beta))) * UINT16_MAX, 0.0);
  });
  const Value total = reduce(powers, Reduction::sum, {axis});
  return quantize_steps(real(powers) / (target.grid.scale ? total * target.grid.scale : total), target);
}

}  // namespace tercel

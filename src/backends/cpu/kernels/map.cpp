#include <hwy/contrib/math/math-inl.h>

#include "backends/cpu/kernels/entries.hpp"
#include "backends/cpu/kernels/math.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

// Applies `function` to as many of the operands as it takes.
template <class Function>
HWY_NOINLINE void apply(const MapArgs& shared_args, Function function) {
  const MapArgs args = shared_args;  // a copy, which the stores cannot alias
  const auto apply_at = [&](int64_t row, int64_t column, const auto& used) TERCEL_INLINE_LAMBDA {
    const auto load = [&](const Matrix& operand) TERCEL_INLINE_LAMBDA {
      const float* start = operand.data + row * operand.row_stride;
      return operand.column_stride == 0 ? splat(*start) : used.load(start + column);
    };
    float* result = args.result.data + row * args.result.row_stride + column;
    if constexpr (requires(Vec x) { function(x); }) {
      used.store(function(load(args.a)), result);
    } else if constexpr (requires(Vec x) { function(x, x); }) {
      used.store(function(load(args.a), load(args.b)), result);
    } else {
      used.store(function(load(args.a), load(args.b), load(args.c)), result);
    }
  };
  // In place, the next row's first load would wait for a ragged store, so those come afterwards.
  constexpr int64_t rows_at_once = 24;
  const int64_t whole = args.columns / lanes * lanes;
  for (int64_t first = 0; first < args.rows; first += rows_at_once) {
    const int64_t last = least(first + rows_at_once, args.rows);
    for (int64_t row = first; row < last; ++row) {
      for (int64_t column = 0; column < whole; column += lanes) apply_at(row, column, Whole());
    }
    for (int64_t row = first; whole < args.columns && row < last; ++row)
      apply_at(row, whole, Part(args.columns - whole));
  }
}

// Highway's sine and cosine lose accuracy beyond this.
constexpr float largest_angle = 1000;

HWY_INLINE bool all_within(Vec x, float low, float high) {
  return hn::AllTrue(floats, hn::And(hn::Ge(x, splat(low)), hn::Le(x, splat(high))));
}

// For rare functions, and special cases that only the C library gets right.
template <class Function>
HWY_INLINE Vec by_lane(Vec a, Vec b, Function function) {
  alignas(64) float left[lanes];
  alignas(64) float right[lanes];
  Whole::store(a, left);
  Whole::store(b, right);
  for (int64_t i = 0; i < lanes; ++i) left[i] = function(left[i], right[i]);
  return Whole::load(left);
}

HWY_INLINE Vec flag(hn::Mask<decltype(floats)> mask) { return hn::IfThenElseZero(mask, splat(1)); }

}  // namespace

void map(const MapArgs& args) {
  switch (args.code) {
    case MapCode::move: return apply(args, [](Vec a) { return a; });
    case MapCode::negate: return apply(args, [](Vec a) { return hn::Neg(a); });
    case MapCode::abs: return apply(args, [](Vec a) { return hn::Abs(a); });
    case MapCode::sign:
      return apply(args,
                   [](Vec a) { return hn::IfThenElse(hn::Gt(hn::Abs(a), zero()), hn::CopySign(splat(1), a), a); });
    case MapCode::floor: return apply(args, [](Vec a) { return hn::Floor(a); });
    case MapCode::ceil: return apply(args, [](Vec a) { return hn::Ceil(a); });
    case MapCode::round: return apply(args, [](Vec a) { return hn::Round(a); });
    case MapCode::sqrt: return apply(args, [](Vec a) { return hn::Sqrt(a); });
    case MapCode::exp: return apply(args, [](Vec a) { return exp(a); });
    case MapCode::log:
      return apply(args, [](Vec a) {
        return all_within(a, 0x1p-126F, 0x1p127F) ? hn::Log(floats, a)
                                                  : by_lane(a, a, [](float x, float) { return __builtin_logf(x); });
      });
    case MapCode::sin:
      return apply(args, [](Vec a) {
        return all_within(a, -largest_angle, largest_angle)
                   ? hn::Sin(floats, a)
                   : by_lane(a, a, [](float x, float) { return __builtin_sinf(x); });
      });
    case MapCode::cos:
      return apply(args, [](Vec a) {
        return all_within(a, -largest_angle, largest_angle)
                   ? hn::Cos(floats, a)
                   : by_lane(a, a, [](float x, float) { return __builtin_cosf(x); });
      });
    case MapCode::tanh: return apply(args, [](Vec a) { return tanh(a); });
    case MapCode::erf: return apply(args, [](Vec a) { return erf(a); });
    case MapCode::sigmoid: return apply(args, [](Vec a) { return sigmoid(a); });
    case MapCode::add: return apply(args, [](Vec a, Vec b) { return a + b; });
    case MapCode::subtract: return apply(args, [](Vec a, Vec b) { return a - b; });
    case MapCode::multiply: return apply(args, [](Vec a, Vec b) { return a * b; });
    case MapCode::divide: return apply(args, [](Vec a, Vec b) { return a / b; });
    case MapCode::remainder:
      return apply(args,
                   [](Vec a, Vec b) { return by_lane(a, b, [](float x, float y) { return __builtin_fmodf(x, y); }); });
    case MapCode::power:
      return apply(args,
                   [](Vec a, Vec b) { return by_lane(a, b, [](float x, float y) { return __builtin_powf(x, y); }); });
    case MapCode::min: return apply(args, [](Vec a, Vec b) { return minimum(a, b); });
    case MapCode::max: return apply(args, [](Vec a, Vec b) { return maximum(a, b); });
    case MapCode::prelu: return apply(args, [](Vec a, Vec b) { return prelu(a, b); });
    case MapCode::equal: return apply(args, [](Vec a, Vec b) { return flag(hn::Eq(a, b)); });
    case MapCode::less: return apply(args, [](Vec a, Vec b) { return flag(hn::Lt(a, b)); });
    case MapCode::less_equal: return apply(args, [](Vec a, Vec b) { return flag(hn::Le(a, b)); });
    case MapCode::quantize:
      return apply(args, [numbers = args.activation](Vec a, Vec b) {
        return clamp(hn::Round(hn::IfThenZeroElse(hn::IsNaN(a), a)) + b, splat(numbers.low), splat(numbers.high));
      });
    case MapCode::select:
      return apply(args, [](Vec a, Vec b, Vec c) { return hn::IfThenElse(hn::Eq(a, zero()), c, b); });
    case MapCode::not_zero: return apply(args, [](Vec a) { return flag(hn::Not(hn::Eq(a, zero()))); });
    case MapCode::silu: return apply(args, [](Vec a) { return silu(a); });
    case MapCode::clamp:
      return apply(args,
                   [numbers = args.activation](Vec a) { return clamp(a, splat(numbers.low), splat(numbers.high)); });
    case MapCode::gate:
      return apply(args, [numbers = args.activation](Vec a) {
        return gate(a, splat(numbers.scale), splat(numbers.shift), splat(numbers.low), splat(numbers.high));
      });
    case MapCode::gelu:
      return apply(args,
                   [numbers = args.activation](Vec a) { return gelu(a, splat(numbers.scale)) * splat(numbers.high); });
    case MapCode::cubic_silu:
      return apply(args, [numbers = args.activation](Vec a) {
        return a * splat(numbers.high) /
               sigmoid_denominator(a * hn::MulAdd(a * a, splat(numbers.shift), splat(numbers.scale)));
      });
  }
}

}  // namespace tercel::cpu::TERCEL_ISA

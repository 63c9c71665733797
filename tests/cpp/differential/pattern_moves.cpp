// The formulas that the passes recognise, spelt out as exporters do. Each at times has a flaw that makes it another.
#include <algorithm>
#include <array>
#include <cmath>

#include "differential/moves.hpp"

namespace tercel::test {
namespace {

Value root(Value x) { return apply(Op::sqrt, x); }

Dims with_some_ones(Random& random, Dims shape) {
  for (int64_t& size : shape) size = random.one_in(2) ? 1 : size;
  return shape;
}

struct NormForm {
  enum Spelling : uint8_t { quotient, reciprocal, power, distributed, moments, count };
  enum Flaw : uint8_t { none, other_mean, other_variance, uncentred_variance, uncentred_result, dropped_axis, flaws };

  Spelling spelling = quotient;
  Flaw flaw = none;
  bool centres = true;
  bool sums = false;
  int other_axis = 0;

  Value mean(Value x, bool is_flawed) const {
    const int axis = is_flawed ? other_axis : -1;
    const Value result = sums ? reduce(x, Reduction::sum, {axis}) / static_cast<double>(x.size(axis))
                              : reduce(x, Reduction::mean, {axis});
    // Without its axis, the mean of a square broadcasts along the wrong one.
    const bool drops = flaw == dropped_axis && x.rank() > 1 && x.size(-2) == x.size(-1);
    return drops ? move_axis(result, -1, -2) : result;
  }

  Value operator()(Value x, Value scale, Value shift) const {
    const Value middle = mean(x, flaw == other_mean);
    const Value spread = centres && flaw != uncentred_variance ? x - middle : x;
    const Value square = spelling == moments ? x * x : spread * spread;
    const Value moment = mean(square, flaw == other_variance);
    const Value variance = (spelling == moments ? max(0.0, moment - middle * middle) : moment) + 0.5;
    const Value inverse = spelling == power ? apply(Op::power, variance, -0.5) : 1 / root(variance);
    if (spelling == distributed) {
      const Value multiplier = scale ? inverse * scale : inverse;
      return x * multiplier + (shift ? shift - middle * multiplier : -middle * multiplier);
    }
    Value y = centres && flaw != uncentred_result ? x - middle : x;
    y = spelling == quotient ? y / root(variance) : inverse * y;
    if (scale) y = scale * y;
    return shift ? y + shift : y;
  }
};

// [batch, sequence, groups, depth] as [batch, heads, sequence, depth], or with batch and heads on one axis.
Slot by_heads(Drawing& d, Slot x, int64_t heads, bool is_flat, bool interleaves = false) {
  return d.sketch.call(
      text("to ", heads, " heads"),
      [=](Value v) {
        const auto [batch, length, groups, depth] = std::array{v.size(0), v.size(1), v.size(2), v.size(3)};
        v = transpose(v, {0, 2, 1, 3});
        v = broadcast(reshape(v, {batch, groups, 1, length, depth}), {batch, groups, heads / groups, length, depth});
        if (interleaves) v = move_axis(v, 1, 2);
        return reshape(v, is_flat ? Dims{-1, length, depth} : Dims{batch, heads, length, depth});
      },
      x);
}

Slot scaled(Drawing& d, Slot x, double factor) {
  const bool divides = d.random.one_in(2);
  return d.sketch.call(text("times ", factor), [=](Value v) { return divides ? v / (1 / factor) : factor * v; }, x);
}

// No row loses its first key, unless it `may_empty`.
Slot masked(Drawing& d, Slot scores, bool may_empty) {
  const Dims shape = with_some_ones(d.random, d.shape(scores));
  if (d.random.one_in(2)) {
    const Slot mask = parameter(d, random_tensor(d.random, shape));
    if (d.random.one_in(4)) return d.sketch.call("a - b", [](Value a, Value b) { return a - b; }, scores, mask);
    return d.random.one_in(2) ? d.sketch.sum(scores, mask) : d.sketch.sum(mask, scores);
  }
  const auto fill = d.random.pick<double>({-HUGE_VAL, -3.4028234663852886e38, -1e31, -2});
  const bool fills_if = d.random.one_in(2);
  Numbers flags(shape.count());
  for (int64_t i = 0; i < shape.count(); ++i) {
    flags[i] = ((may_empty || i % shape.back() > 0) && d.random.one_in(2)) == fills_if ? 1 : 0;
  }
  return d.sketch.call(
      text("fill with ", fill),
      [=](Value v, Value flag) { return fills_if ? select(flag, fill, v) : select(flag, v, fill); }, scores,
      parameter(d, tensor_of(shape, flags, DType::boolean)));
}

Slot flipped(Drawing& d, Slot x) {
  return d.sketch.call("transpose", [](Value v) { return move_axis(v, -1, -2); }, x);
}

}  // namespace

Slot spelt_out_norm(Drawing& d, Slot x) {
  Random& r = d.random;
  const NormForm form{static_cast<NormForm::Spelling>(r.below(NormForm::count)),
                      r.one_in(2) ? NormForm::none : static_cast<NormForm::Flaw>(r.below(NormForm::flaws)),
                      !r.one_in(3), r.one_in(4), d.any_axis(x)};
  if (form.flaw == NormForm::dropped_axis && d.rank(x) > 1) {
    const int64_t side = std::min(d.shape(x)[d.rank(x) - 2], d.shape(x).back());
    x = d.sketch.sliced(d.sketch.sliced(x, -1, 0, side), -2, 0, side);
  }
  const auto any_parameter = [&] {
    const Dims shape = r.one_in(3) ? with_some_ones(r, d.shape(x)) : Dims{d.shape(x).back()};
    return r.one_in(4) ? no_slot : parameter(d, random_tensor(r, shape));
  };
  const Slot scale = any_parameter();
  const Slot shift = any_parameter();
  return d.sketch.call(text("norm with spelling ", +form.spelling, " and flaw ", +form.flaw), form, x, scale, shift);
}

Slot spelt_out_attention(Drawing& d, Slot x) {
  Random& r = d.random;
  const Dims own = d.shape(x);
  const int64_t count = key_count(d, x);
  const bool is_flat = r.one_in(3);
  const int64_t groups = any_divisor(r, own[2]);
  const auto side = [&] {
    const int64_t own_groups = r.one_in(8) ? any_divisor(r, own[2]) : groups;
    const Slot stored = d.sketch.input({own[0], count, own_groups, own[3]});
    const bool is_broadcast = own_groups == 1 && !is_flat && r.one_in(2);
    return by_heads(d, stored, is_broadcast ? 1 : own[2], is_flat, r.one_in(8));
  };
  const auto at_times_scaled = [&](Slot y) { return r.one_in(3) ? scaled(d, y, r.pick({0.5, 0.7, -0.7})) : y; };
  const auto at_times_output = [&](Slot y) {
    if (r.one_in(12)) d.sketch.output(y);
    return y;
  };
  const Slot queries = scaled(d, by_heads(d, x, own[2], is_flat), 2 / std::sqrt(own[3]));
  const Slot keys = at_times_scaled(side());
  Slot scores = r.one_in(4) ? flipped(d, d.sketch.call("matmul", matmul, keys, flipped(d, queries)))
                            : d.sketch.call("matmul", matmul, queries, flipped(d, keys));
  scores = at_times_scaled(at_times_output(scores));
  const bool guards = r.one_in(3);
  const int axis = r.one_in(10) ? -2 : -1;
  for (int left = axis == -1 ? r.below(3) : 0; left > 0; --left) scores = masked(d, scores, guards);
  if (r.one_in(4)) scores = scaled(d, scores, 0.5);
  Slot shares = d.sketch.call(text("softmax axis ", axis), [axis](Value v) { return softmax(v, axis); }, scores);
  if (guards)
    shares = d.sketch.call("0 for NaN", [](Value v) { return select(logical_not(equal(v, v)), 0.0, v); }, shares);
  const Slot result = d.sketch.call("matmul", matmul, at_times_output(shares), side());
  return d.sketch.call(
      "from heads", [own](Value v) { return transpose(reshape(v, permuted(own, {0, 2, 1, 3})), {0, 2, 1, 3}); },
      result);
}

Slot spelt_out_rotation(Drawing& d, Slot x) {
  const int64_t half = d.shape(x).back() / 2;
  if (half == 0) return x;
  x = d.sketch.sliced(x, -1, 0, 2 * half);
  const bool interleaves = d.random.one_in(2);
  const int flaw = d.random.below(10);
  Dims shape = with_some_ones(d.random, d.shape(x));
  shape.back() = 2 * half;
  const Slot cos = parameter(d, random_tensor(d.random, shape));
  const Slot sin = parameter(d, random_tensor(d.random, shape));
  const auto lower = [=](Value v, Value cosines, Value sines) {
    const auto part = [&](Value of, int64_t which) {
      if (!interleaves) return slice(of, -1, which * half, half);
      Dims column = of.shape();
      column.back() = half;
      column.push_back(1);
      return reshape(slice(of, -1, which, half, 2), column);
    };
    const Value first = part(flaw == 0 ? v * 0.5 : flaw == 1 ? slice(v, -1, 2 * half - 1, 2 * half, -1) : v, 0);
    const Value second = part(v, flaw == 2 ? 0 : 1);
    const std::array pieces = flaw == 3 ? std::array{second, -first} : std::array{-second, first};
    return v * cosines + reshape(concat(pieces, -1), v.shape()) * sines;
  };
  return d.sketch.call(text(interleaves ? "interleaved " : "", "rotation, case ", flaw), lower, x, cos, sin);
}

}  // namespace tercel::test

#include <cmath>
#include <numbers>

#include "differential/moves.hpp"

namespace tercel::test {
namespace {

template <class... Values>
struct Formula {
  const char* name;
  Value (*compute)(Values...);
};
using Unary = Formula<Value>;
using Binary = Formula<Value, Value>;

Value magnitude(Value x) { return apply(Op::abs, x); }
Value bounded(Value x) { return clamp(x, -1, 1); }

Slot per_channel(Drawing& d, Slot x, double low, double high) {
  Dims shape = Dims::filled(d.rank(x) - d.channel_axis(x), 1);
  shape[0] = d.shape(x)[d.channel_axis(x)];
  return d.sketch.constant(random_tensor(d.random, shape, low, high));
}

// A value that broadcasts to the shape of `x`.
Slot partner(Drawing& d, Slot x) {
  std::vector<Slot> alike = d.earlier;
  std::erase_if(alike, [&](Slot y) { return d.shape(y) != d.shape(x); });
  if (!alike.empty() && d.random.one_in(2)) return d.random.pick(alike);
  Dims shape = d.shape(x);
  if (!d.random.one_in(3)) {
    for (int64_t& size : shape) size = d.random.one_in(2) ? 1 : size;
    if (d.random.one_in(3)) shape = shape.slice(d.random.below(shape.rank() + 1), shape.rank());
  }
  return d.random.one_in(2) ? d.sketch.input(shape) : d.sketch.weights(shape, 3);
}

}  // namespace

Slot activation(Drawing& d, Slot x) {
  if (d.random.one_in(8)) {
    return d.sketch.call(
        "prelu", [](Value v, Value slope) { return apply(Op::prelu, v, slope); }, x, per_channel(d, x, -1, 1));
  }
  const auto [name, compute] = d.random.pick<Unary>({
      {"relu", [](Value v) { return max(v, 0.0); }},
      {"relu, swapped", [](Value v) { return max(0.0, v); }},
      {"relu6", [](Value v) { return clamp(v, 0.0, 6); }},
      {"clamp", [](Value v) { return clamp(v, -0.5, 0.75); }},
      {"leaky relu", [](Value v) { return apply(Op::prelu, v, 0.1); }},
      {"hard sigmoid", [](Value v) { return clamp(v * 0.2 + 0.5, 0.0, 1); }},
      {"hard swish", [](Value v) { return v * clamp(v / 6 + 0.5, 0.0, 1); }},
      {"hard swish, by relu6", [](Value v) { return v * clamp(v + 3, 0.0, 6) * (1.0 / 6); }},
      {"silu", [](Value v) { return v * apply(Op::sigmoid, v); }},
      {"gelu", [](Value v) { return v * (apply(Op::erf, v / std::numbers::sqrt2) + 1) * 0.5; }},
      {"gelu, by tanh",
       [](Value v) { return 0.5 * v * (1 + apply(Op::tanh, 0.7978845608 * (v + 0.044715 * v * v * v))); }},
      {"sigmoid", [](Value v) { return apply(Op::sigmoid, v); }},
      {"tanh", [](Value v) { return apply(Op::tanh, v); }},
  });
  return d.sketch.call(name, compute, x);
}

Slot batch_norm(Drawing& d, Slot x) {
  const auto normalise = [](std::span<const Value> in) {
    return (in[0] - in[1]) * (in[2] / apply(Op::sqrt, in[3])) + in[4];
  };
  return d.sketch.add("batch norm",
                      {x, per_channel(d, x, -0.5, 0.5), per_channel(d, x, -1.2, 1.2), per_channel(d, x, 0.8, 2),
                       per_channel(d, x, -0.5, 0.5)},
                      normalise);
}

Slot formula(Drawing& d, Slot x) {
  const auto [name, compute] = d.random.pick<Unary>({
      {"-x", [](Value v) { return -v; }},
      {"0.5 - x", [](Value v) { return 0.5 - v; }},
      {"x * 1 + 0", [](Value v) { return v * 1 + 0.0; }},
      {"sign(x) * x", [](Value v) { return apply(Op::sign, v) * v; }},
      {"|x - round(x)|", [](Value v) { return magnitude(v - apply(Op::round, v)); }},
      {"(x - floor(x)) * (ceil(x) - x)", [](Value v) { return (v - apply(Op::floor, v)) * (apply(Op::ceil, v) - v); }},
      {"||x| % 2 - 1|", [](Value v) { return magnitude(apply(Op::remainder, magnitude(v), 2) - 1); }},
      {"sqrt(|x| + 0.5)", [](Value v) { return apply(Op::sqrt, magnitude(v) + 0.5); }},
      {"exp(-|x|)", [](Value v) { return apply(Op::exp, -magnitude(v)); }},
      {"log(|x| + 1)", [](Value v) { return apply(Op::log, magnitude(v) + 1); }},
      {"sin(x)", [](Value v) { return apply(Op::sin, v); }},
      {"cos(x)", [](Value v) { return apply(Op::cos, v); }},
      {"erf(x)", [](Value v) { return apply(Op::erf, v); }},
      {"(|x| + 1) ^ 0.7", [](Value v) { return apply(Op::power, magnitude(v) + 1, 0.7); }},
      {"bounded(x) ^ 2 / 2", [](Value v) { return apply(Op::power, bounded(v), 2) / 2; }},
      {"1 / (|x| + 1)", [](Value v) { return 1 / (magnitude(v) + 1); }},
      {"elu", [](Value v) { return select(less(v, 0.0), apply(Op::exp, v) - 1, v); }},
      {"x * float(0 <= x)", [](Value v) { return v * cast(less_equal(0.0, v), DType::float32); }},
      {"x == 0 ? 0 : x", [](Value v) { return select(equal(v, 0.0), 0.0, v); }},
      {"float(double(x) / 3)", [](Value v) { return cast(cast(v, DType::float64) / 3, DType::float32); }},
      {"crossed clamp", [](Value v) { return clamp(v, 0.5, -0.5) + v; }},
  });
  return d.sketch.call(name, compute, x);
}

Slot arithmetic(Drawing& d, Slot x) {
  const auto [name, compute] = d.random.pick<Binary>({
      {"a + b", [](Value a, Value b) { return a + b; }},
      {"relu(a + b)", [](Value a, Value b) { return max(a + b, 0.0); }},
      {"a - b", [](Value a, Value b) { return a - b; }},
      {"a * bounded(b)", [](Value a, Value b) { return a * bounded(b); }},
      {"a * b / 2", [](Value a, Value b) { return a * b / 2; }},
      {"a / (|b| + 1)", [](Value a, Value b) { return a / (magnitude(b) + 1); }},
      {"min", [](Value a, Value b) { return min(a, b); }},
      {"max", [](Value a, Value b) { return max(a, b); }},
      {"a < b ? b : a", [](Value a, Value b) { return select(less(a, b), b, a); }},
  });
  const Slot y = partner(d, x);
  return d.random.one_in(2) ? d.sketch.call(name, compute, x, y) : d.sketch.call(name, compute, y, x);
}

Slot long_formula(Drawing& d, Slot x) {
  for (int64_t left = d.random.between(5, 30); left > 0; --left) {
    x = d.sketch.call("a * 0.9 + b / 4", [](Value a, Value b) { return a * 0.9 + b / 4; }, x, partner(d, x));
  }
  return x;
}

}  // namespace tercel::test

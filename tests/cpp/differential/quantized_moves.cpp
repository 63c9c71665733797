#include "differential/quantized_moves.hpp"

#include <algorithm>
#include <cmath>

#include "tensor/element.hpp"

namespace tercel::test {
namespace {

double middle_of(DType type) { return (integer_range(type).first + integer_range(type).second + 1) / 2; }
// The deviation that the moves keep.
double spread_of(DType type) { return (integer_range(type).second - integer_range(type).first + 1) / 4; }

double any_integer(Random& random, DType type) {
  const auto [lowest, highest] = integer_range(type);
  return static_cast<double>(random.between(std::llround(lowest), std::llround(highest)));
}

// At times all of them are extremes, whose products saturate sums of 16 bits.
Tensor any_integers(Random& random, const Dims& shape, DType type) {
  const auto [lowest, highest] = integer_range(type);
  const bool are_extreme = random.one_in(5);
  Numbers values(shape.count());
  for (double& value : values) value = are_extreme ? random.pick({lowest, highest}) : any_integer(random, type);
  return tensor_of(shape, values, type);
}

double any_zero(Random& random, DType type) {
  const auto [lowest, highest] = integer_range(type);
  return random.pick({middle_of(type), middle_of(type), lowest, lowest, highest, any_integer(random, type)});
}

// Real values span a few units. A scale that is a power of two makes ties.
Coding any_coding(Random& random, DType type) {
  const double span = random.one_in(4) ? 2 : random.real(1.5, 2.5);
  return {type, static_cast<float>(span / spread_of(type)), any_zero(random, type)};
}

// Of the same size, and mostly the same.
DType type_like(Random& random, DType type) {
  return type == DType::int16 || !random.one_in(8) ? type : random.pick({DType::uint8, DType::int8});
}

// At times with a fused activation.
Coding clamped(Random& random, Coding coding) {
  const double centre = (middle_of(coding.type) - coding.zero) * coding.scale;
  if (random.one_in(3)) coding.low = centre - random.real(1, 5);
  if (random.one_in(4)) coding.high = centre + random.real(1, 5);
  return coding;
}

// For a result that lies where the values of `x` do.
Coding coding_near(Drawing& d, Slot x) {
  Coding coding = coding_of(d, x);
  if (d.random.one_in(2)) return clamped(d.random, coding);
  const DType type = type_like(d.random, coding.type);
  const double offset = coding.zero - middle_of(coding.type) + static_cast<double>(d.random.between(-9, 9));
  const auto [lowest, highest] = integer_range(type);
  const auto scale = static_cast<float>(coding.scale * d.random.real(0.7, 1.4));
  return clamped(d.random, {type, scale, std::clamp(middle_of(type) + offset, lowest, highest)});
}

Grid grid_of(Builder& builder, const Coding& coding) {
  return {builder.scalar(coding.scale, DType::float32), builder.scalar(coding.zero, coding.type)};
}

Target target_of(Builder& builder, const Coding& coding) { return {grid_of(builder, coding), coding.low, coding.high}; }

std::string describe(const Coding& c) {
  return text(" {scale ", c.scale, " zero ", c.zero, " in ", c.low, "..", c.high, "}");
}

Slot with_coding(Drawing& d, Slot x, const Coding& coding) {
  d.codings[x] = {coding.type, coding.scale, coding.zero};
  return x;
}

using Function = std::function<Value(std::span<const Quantized> in, const Target& target)>;

Slot coded(Drawing& d, std::string what, const std::vector<Slot>& inputs, const Coding& result,
           const Function& function, bool is_image = false) {
  std::vector<Coding> codings;
  for (const Slot x : inputs) what += describe(codings.emplace_back(coding_of(d, x)));
  what += " to" + describe(result);
  const auto lower = [=](std::span<const Value> in) {
    std::vector<Quantized> operands;
    operands.reserve(in.size());
    for (size_t i = 0; i < in.size(); ++i) operands.push_back({in[i], grid_of(in[i].builder(), codings[i])});
    return function(operands, target_of(in[0].builder(), result));
  };
  return with_coding(d, is_image ? on_image(d, what, inputs, lower) : d.sketch.add(what, inputs, lower), result);
}

Slot quantized(Drawing& d, Slot x, const Coding& coding) {
  const auto lower = [=](Value v) { return quantize(v, target_of(v.builder(), coding)); };
  return with_coding(d, d.sketch.call("quantize" + describe(coding), lower, x), coding);
}

// Wide enough for a sum or a product, wherever the operands' zero points lie.
Coding wide_coding(Drawing& d, Slot x, double widening) {
  Coding coding = any_coding(d.random, type_like(d.random, d.sketch.type(x)));
  coding.scale = static_cast<float>(coding.scale * widening);
  coding.zero = middle_of(coding.type) + static_cast<double>(d.random.between(-40, 40));
  return clamped(d.random, coding);
}

template <Value (*formula)(const Quantized&, const Quantized&, const Target&)>
Value binary(std::span<const Quantized> in, const Target& target) {
  return formula(in[0], in[1], target);
}

// The operands of a product, after the image.
struct Factors {
  Slot weights = no_slot;
  Slot scales = no_slot;
  Slot zeros = no_slot;
  Slot bias = no_slot;
};

// All but a few weights come within a signed byte of their zero point, and at times some `channels` are pruned.
void as_if_trained(Random& random, Numbers& weights, int64_t channels, double zero) {
  const int64_t outliers = random.between(1, 4);
  for (double& weight : weights) {
    if (random.between(1, std::ssize(weights)) > outliers) weight = std::clamp(weight, zero - 128, zero + 127);
  }
  const int64_t pruned = channels > 16 && random.one_in(2) ? random.between(1, 3 * channels) : 0;
  for (int64_t left = pruned; left > 0; --left) {
    for (int64_t i = random.between(0, channels - 1); i < std::ssize(weights); i += channels) weights[i] = zero;
  }
}

// The scales spread each output over the range of `result`, and the bias centres it.
Factors draw_factors(Drawing& d, const Coding& image, const Dims& shape, const Coding& result) {
  Random& r = d.random;
  const DType type = r.one_in(3) ? DType::uint8 : DType::int8;
  const int64_t outputs = shape[0];
  const int64_t terms = shape.count() / outputs;
  Numbers values = values_of(any_integers(r, shape, type));
  const bool is_symmetric = type == DType::int8 && !r.one_in(4);
  Numbers zeros(r.one_in(10) ? outputs : 1);
  for (double& zero : zeros) zero = is_symmetric ? 0 : any_zero(r, type);
  if (r.one_in(2)) as_if_trained(r, values, shape.back(), zeros[0]);

  const double weight_size = std::hypot(spread_of(type), zeros[0] - middle_of(type));
  const double usual = result.scale / image.scale * spread_of(result.type) /
                       (std::sqrt(static_cast<double>(terms)) * spread_of(image.type) * weight_size);
  Numbers scales(r.one_in(3) ? 1 : outputs);
  for (double& scale : scales) scale = r.one_in(4) ? std::exp2(std::round(std::log2(usual))) : usual * r.real(0.6, 1.4);

  const bool is_real = r.one_in(10);
  Numbers bias(outputs);
  for (int64_t output = 0; output < outputs; ++output) {
    const auto first = values.begin() + output * terms;
    const double total =
        std::accumulate(first, first + terms, 0.0) - static_cast<double>(terms) * zeros[output % zeros.size()];
    const double step = image.scale * scales[output % scales.size()];
    const double wanted = (middle_of(result.type) - result.zero) * result.scale + r.real(-0.5, 0.5);
    const double steps = wanted / step - total * (middle_of(image.type) - image.zero);
    bias[output] = is_real ? steps * step : std::round(steps);
  }
  const auto parameter = [&](const Tensor& tensor) {
    return r.one_in(15) ? d.sketch.input(tensor) : d.sketch.constant(tensor);
  };
  const DType sum_type = image.type == DType::int16 ? DType::int64 : DType::int32;
  return {parameter(tensor_of(shape, values, type)), parameter(tensor_of({std::ssize(scales)}, scales)),
          parameter(tensor_of({std::ssize(zeros)}, zeros, type)),
          r.one_in(10) ? no_slot : parameter(tensor_of({outputs}, bias, is_real ? DType::float32 : sum_type))};
}

}  // namespace

Coding coding_of(Drawing& d, Slot x) {
  if (!d.codings.contains(x)) d.codings[x] = any_coding(d.random, d.sketch.type(x));
  return d.codings[x];
}

Slot quantized_input(Drawing& d, const Dims& shape) {
  using enum DType;
  const DType type = d.random.pick({uint8, uint8, uint8, int8, int8, int8, int16});
  if (!d.random.one_in(5)) return d.sketch.input(any_integers(d.random, shape, type));
  const Coding coding = any_coding(d.random, type);
  const double centre = (middle_of(type) - coding.zero) * coding.scale;
  return quantized(d, d.sketch.input(random_tensor(d.random, shape, centre - 5, centre + 5)), coding);
}

Slot on_quantized_image(Drawing& d, const std::string& what, Slot x,
                        const std::function<Value(const Quantized&, const Target&)>& function) {
  return coded(d, what, {x}, coding_near(d, x), [=](auto in, const Target& to) { return function(in[0], to); }, true);
}

Slot quantized_sum(Drawing& d, Slot a, Slot b) { return coded(d, "a + b", {a, b}, wide_coding(d, a, 2), binary<add>); }

Slot quantized_gate(Drawing& d, Slot x, Slot gate) {
  return coded(d, "a * b", {x, gate}, wide_coding(d, x, 5), binary<multiply>);
}

Slot quantized_join(Drawing& d, const std::vector<Slot>& pieces, int axis) {
  return coded(d, "concat", pieces, coding_near(d, pieces[0]),
               [=](auto in, const Target& to) { return concat(in, axis, to); });
}

Slot quantized_product(Drawing& d, const std::string& what, Slot x, const Dims& shape, bool is_image,
                       const Product& product) {
  const Coding image = coding_of(d, x);
  const Coding result = clamped(d.random, any_coding(d.random, type_like(d.random, image.type)));
  const Factors factors = draw_factors(d, image, shape, result);
  const Tensor zero = tensor_of({}, {image.zero}, image.type);
  const Slot image_zero = d.random.one_in(12) ? d.sketch.input(zero) : d.sketch.constant(zero);
  const auto giving = [&](DType type) {
    const auto lower = [=](std::span<const Value> in) {
      Builder& builder = in[0].builder();
      const Quantized left{in[0], {builder.scalar(image.scale, DType::float32), in[5]}};
      const Quantized right{in[1], make_grid(in[2], in[3], in[1].type(), shape)};
      if (type == DType::int32) return product({in[0], {{}, in[5]}}, {in[1], {{}, right.grid.zero}}, {}, {});
      return product(left, right, in[4], type == DType::float32 ? Target() : target_of(builder, result));
    };
    const std::vector inputs{x, factors.weights, factors.scales, factors.zeros, factors.bias, image_zero};
    const std::string words = what + describe(image) + " to" + describe(result);
    return is_image ? on_image(d, words, inputs, lower) : d.sketch.add(words, inputs, lower);
  };
  // The sums themselves show errors that rounding would hide.
  if (d.random.one_in(8)) d.sketch.output(giving(DType::int32));
  if (!d.random.one_in(10)) return with_coding(d, giving(result.type), result);
  const Slot real = giving(DType::float32);
  if (d.random.one_in(2)) d.sketch.output(real);
  return quantized(d, real, result);
}

Slot table(Drawing& d, Slot x) {
  const int kind = d.random.below(3);
  Coding result = coding_near(d, x);
  if (result.type != d.sketch.type(x)) result = coding_of(d, x);
  return coded(d, text("table ", kind), {x}, result, [=](auto in, const Target& to) {
    return tabulate(in[0].integers, [&](Value integers) {
      const Value v = dequantize({integers, in[0].grid});
      return quantize(kind == 0   ? v * apply(Op::sigmoid, v)
                      : kind == 1 ? apply(Op::prelu, v, 0.3)
                                  : v + apply(Op::sin, v),
                      to);
    });
  });
}

Slot requantization(Drawing& d, Slot x) {
  Coding result = coding_near(d, x);
  if (d.random.one_in(4)) result = any_coding(d.random, d.random.pick({DType::uint8, DType::int8, DType::int16}));
  return coded(d, "requantize", {x}, result, [](auto in, const Target& to) { return requantize(in[0], to); });
}

Slot quantized_arithmetic(Drawing& d, Slot x) {
  Slot other = d.random.pick(d.earlier);
  if (d.shape(other) != d.shape(x) || d.random.one_in(3)) {
    Dims shape = d.shape(x);
    for (int64_t& size : shape) size = d.random.one_in(3) ? 1 : size;
    const Tensor values = any_integers(d.random, shape, d.sketch.type(x));
    other = d.random.one_in(2) ? d.sketch.constant(values) : d.sketch.input(values);
  }
  if (d.random.one_in(4)) return coded(d, "a - b", {other, x}, wide_coding(d, x, 2), binary<subtract>);
  return d.random.one_in(2) ? quantized_sum(d, x, other) : quantized_gate(d, x, other);
}

Slot quantized_reduction(Drawing& d, Slot x) {
  const Reduction kind =
      d.random.pick({Reduction::mean, Reduction::mean, Reduction::sum, Reduction::max, Reduction::min});
  const Dims axes{d.any_axis(x), d.any_axis(x)};
  return coded(d, text("Reduction ", static_cast<int>(kind), axes), {x}, coding_near(d, x),
               [=](auto in, const Target& to) { return reduce(in[0], kind, axes, to); });
}

Slot quantized_softmax(Drawing& d, Slot x) {
  const int axis = d.likely_axis(x);
  const DType type = d.sketch.type(x);
  const Coding shares{type, 0.25 / spread_of(type), integer_range(type).first};
  return coded(d, text("softmax along ", axis), {x}, shares,
               [=](auto in, const Target& to) { return softmax(in[0], axis, 1, to); });
}

Slot quantized_matrix_product(Drawing& d, Slot x) {
  const Dims shape{d.any_channels(), d.shape(x).back()};
  return quantized_product(
      d, "matmul", x, shape, false, [](const Quantized& a, const Quantized& b, Value bias, const Target& to) {
        const auto by_column = [](Value list) { return list ? reshape(list, {-1}) : list; };
        return matmul(a, {transpose(b.integers, {1, 0}), {by_column(b.grid.scale), by_column(b.grid.zero)}}, bias, to);
      });
}

Slot quantized_extreme_index(Drawing& d, Slot x) {
  d.sketch.output(extreme_index(d, x));
  return x;
}

Slot dequantization(Drawing& d, Slot x) {
  const auto lower = [coding = coding_of(d, x)](Value v) { return dequantize({v, grid_of(v.builder(), coding)}); };
  d.sketch.output(d.sketch.call("dequantize", lower, x));
  return x;
}

}  // namespace tercel::test

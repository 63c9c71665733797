// Normalisation, attention and recurrent cells, in double precision.
#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include "backends/reference/compute.hpp"

namespace tercel::reference {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double inner_product(const float* a, const float* b, int64_t b_stride, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += static_cast<double>(a[i]) * b[i * b_stride];
  return sum;
}

}  // namespace

void compute(const Normalize& rule, Inputs in, const Array& out) {
  const int64_t length = out.shape().back();
  for (int64_t first = 0, count = out.shape().count(); first < count; first += length) {
    const float* x = in[0].origin<float>() + first;
    double mean = 0;
    double mean_square = 0;
    for (int64_t i = 0; rule.centres && i < length; ++i) mean += x[i];
    mean /= static_cast<double>(length);
    for (int64_t i = 0; i < length; ++i) mean_square += (x[i] - mean) * (x[i] - mean) / static_cast<double>(length);
    for (int64_t i = 0; i < length; ++i) {
      const double normal = (x[i] - mean) / std::sqrt(mean_square + rule.epsilon);
      out.origin<float>()[first + i] = static_cast<float>(normal * in[1].origin<float>()[i] + in[2].origin<float>()[i]);
    }
  }
}

// Each score is computed again where it is needed, since there is no room to keep it.
void compute(const Attention& rule, Inputs in, const Array& out) {
  const int64_t width = out.shape()[3];
  for_each_position(out.shape().slice(0, 3), [&](const Dims& at) {
    const int64_t group = at[2] / (out.shape()[2] / in[1].shape()[2]);
    const int64_t count = std::min(in[1].shape()[1], at[1] + rule.horizon + 1);
    const auto score = [&](int64_t key) {
      const double product =
          inner_product(&element<float>(in[0], at), &element<float>(in[1], {at[0], key, group}), 1, in[0].shape()[3]);
      if (in.size() < 4) return product * rule.scale;
      const Dims& sizes = in[3].shape();
      return product * rule.scale + element<float>(in[3], {at[0] % sizes[0], at[2] % sizes[1], at[1] % sizes[2], key});
    };
    double largest = -std::numeric_limits<double>::infinity();
    double sum = 0;
    for (int64_t key = 0; key < count; ++key) largest = std::max(largest, score(key));
    for (int64_t key = 0; key < count; ++key) sum += std::exp(score(key) - largest);
    float* result = &element<float>(out, at);
    std::fill_n(result, width, 0.0F);
    for (int64_t key = 0; key < count; ++key) {
      const double weight = rule.zeroes_nan && std::isnan(sum) ? 0 : std::exp(score(key) - largest) / sum;
      const float* value = &element<float>(in[2], {at[0], key, group});
      for (int64_t i = 0; i < width; ++i) result[i] = static_cast<float>(result[i] + weight * value[i]);
    }
  });
}

void compute(const Recurrent& rule, Inputs in, const Array& out) {
  const int64_t steps = in[0].shape()[0];
  const int64_t units = out.shape()[2];
  for_each_position({steps, out.shape()[1], units}, [&](const Dims& at) {
    const auto [step, row, unit] = std::tuple(at[0], at[1], at[2]);
    const float* h = step == 0 ? &element<float>(in[2], {row}) : &element<float>(out, {step - 1, row});
    const auto x = [&](int64_t gate) { return element<float>(in[0], {step, row, gate * units + unit}); };
    const auto r = [&](int64_t gate) {
      return inner_product(h, in[1].origin<float>() + gate * units + unit, in[1].shape()[1], units);
    };
    double result = 0;
    if (rule.cell == Cell::plain) {
      result = std::tanh(x(0) + r(0));
    } else if (rule.cell == Cell::gru) {
      const double n = std::tanh(x(2) + sigmoid(x(1) + r(1)) * (r(2) + in[3].origin<float>()[unit]));
      result = n + sigmoid(x(0) + r(0)) * (h[unit] - n);
    } else {
      auto& c = element<float>(out, {steps, row, unit});
      const double kept = sigmoid(x(1) + r(1)) * (step == 0 ? element<float>(in[3], {row, unit}) : c);
      c = std::clamp(static_cast<float>(kept + sigmoid(x(0) + r(0)) * std::tanh(x(2) + r(2))), -rule.limit, rule.limit);
      result = sigmoid(x(3) + r(3)) * std::tanh(static_cast<double>(c));
    }
    element<float>(out, at) = static_cast<float>(result);
  });
}

}  // namespace tercel::reference

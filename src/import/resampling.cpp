#include "import/resampling.hpp"

#include <algorithm>
#include <cmath>

#include "base/budget.hpp"
#include "base/error.hpp"

namespace tercel {
namespace {

// Positions are float32, which tells no larger indices apart.
constexpr int64_t longest_axis = int64_t{1} << 24;

// The triangle, or Keys' cubic.
double weight_at(const Filter& filter, double offset) {
  const double d = std::abs(offset) / filter.widening;
  if (filter.kind == Interpolation::linear) return std::max(1 - d, 0.0);
  const double a = filter.cubic_coefficient;
  if (d <= 1) return (d - 1) * ((a + 2) * d * d - d - 1);
  return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

// Appends one output, from the `radius` inputs on each side of `centre`. Those beyond the edge fold onto it.
void add_output(Resampling& table, int64_t input, const Filter& filter, int64_t radius, double centre) {
  const int64_t start = static_cast<int64_t>(std::floor(centre)) - radius + 1;
  const int64_t first = std::clamp<int64_t>(start, 0, input - table.taps);
  table.first.push_back(static_cast<int32_t>(first));
  table.weights.resize(table.weights.size() + table.taps);
  const auto weights = table.weights.end() - table.taps;
  double sum = 0;
  for (int64_t at = start; at < start + 2 * radius; ++at) {
    const int64_t source = std::clamp<int64_t>(at, 0, input - 1);
    if (filter.exclude_outside && source != at) continue;
    const double weight = weight_at(filter, static_cast<double>(at) - centre);
    weights[source - first] += static_cast<float>(weight);
    sum += weight;
  }
  for (int64_t tap = 0; sum != 0 && tap < table.taps; ++tap) weights[tap] = static_cast<float>(weights[tap] / sum);
}

}  // namespace

Resampling resampling(int64_t input, int64_t output, const Filter& filter,
                      const std::function<double(float)>& position) {
  if (output < 0 || (input == 0 && output > 0)) invalid_model("cannot resize an axis of ", input, " to ", output);
  if (std::max(input, output) > longest_axis) unsupported("cannot resize an axis longer than ", longest_axis);
  Resampling table;
  if (output == 0) return table;
  const auto radius = static_cast<int64_t>(std::ceil((filter.kind == Interpolation::cubic ? 2 : 1) * filter.widening));
  if (filter.kind != Interpolation::nearest) table.taps = std::min(2 * radius, input);
  BudgetScope::take_heap(output, (1 + table.taps) * int64_t{sizeof(float)});
  BudgetScope::fold(2 * static_cast<double>(radius * output));
  for (int64_t index = 0; index < output; ++index) {
    const double exact = position(static_cast<float>(index));
    if (std::isnan(exact)) invalid_model("the position of output ", index, " is not a number");
    const double centre = std::clamp(exact, static_cast<double>(-radius), static_cast<double>(input + radius));
    if (table.taps > 1) {
      add_output(table, input, filter, radius, centre);
    } else {
      table.first.push_back(static_cast<int32_t>(std::clamp(centre, 0.0, static_cast<double>(input - 1))));
    }
  }
  return table;
}

}  // namespace tercel

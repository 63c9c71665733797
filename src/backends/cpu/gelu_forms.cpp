// The arithmetic round the curve is multiplied out, so that only the coefficients are left to compare.
#include "backends/cpu/gelu_forms.hpp"

#include <algorithm>
#include <array>
#include <numbers>

namespace tercel::cpu {
namespace {

// Term i is the coefficient of x^(i % 4) * curve^(i / 4).
using Terms = std::array<double, 8>;
using Polynomial = std::optional<Terms>;

Polynomial product(const Terms& a, const Terms& b) {
  Terms result{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; a[i] != 0 && j < b.size(); ++j) {
      if (b[j] == 0) continue;
      if (i % 4 + j % 4 > 3 || i + j >= result.size()) return std::nullopt;
      result[i + j] += a[i] * b[j];
    }
  }
  return result;
}

class Expansion {
 public:
  Expansion(const Expression& expression, int x, int curve, int last) {
    for (int index = 0; index <= last; ++index) {
      known_[index] = index == x ? Terms{0, 1} : index == curve ? Terms{0, 0, 0, 0, 1} : expanded(expression[index]);
    }
  }

  Terms operator[](int index) const { return known_[index].value_or(Terms{}); }

 private:
  Polynomial expanded(const Instruction& step) const {
    if (step.op == Op::literal) return Terms{step.value};
    if (operand_count(step.op) != 2 || step.type != DType::float32) return std::nullopt;
    Polynomial a = known_[step.arguments[0]];
    const Polynomial& b = known_[step.arguments[1]];
    if (!a || !b) return std::nullopt;
    if (step.op == Op::multiply) return product(*a, *b);
    if (step.op == Op::divide && *b == Terms{(*b)[0]}) return product(*a, {1 / (*b)[0]});
    if (step.op != Op::add) return std::nullopt;
    std::ranges::transform(*a, *b, a->begin(), std::plus());
    return a;
  }

  std::array<Polynomial, longest_expression + 1> known_;
};

}  // namespace

std::optional<MapProgram::Entry> as_gelu(const Expression& expression, int index) {
  if (expression[index].op != Op::multiply && expression[index].op != Op::divide) return std::nullopt;
  int curve = index;
  while (curve >= 0 && expression[curve].op != Op::erf && expression[curve].op != Op::tanh) --curve;
  for (int x = 0; x < curve; ++x) {
    if (expression[x].op == Op::literal) continue;
    const Expansion expansion(expression, x, curve, index);
    const Terms inner = expansion[expression[curve].arguments[0]];
    const Terms outer = expansion[index];
    const bool is_erf = expression[curve].op == Op::erf;
    if (!(inner[1] > 0) || inner != Terms{0, inner[1], 0, is_erf ? 0 : inner[3]} || outer[1] == 0 ||
        outer != Terms{0, outer[1], 0, 0, 0, outer[1]}) {
      continue;
    }
    // 1 + erf(u) is 2 P(u * sqrt(2)), and 1 + tanh(u) is 2 sigmoid(2 u).
    const Activation numbers{.high = static_cast<float>(2 * outer[1]),
                             .scale = static_cast<float>(inner[1] * (is_erf ? std::numbers::sqrt2 : 2)),
                             .shift = static_cast<float>(2 * inner[3])};
    return MapProgram::Entry{
        .code = is_erf ? MapCode::gelu : MapCode::cubic_silu, .activation = numbers, .arguments = {x, -1, -1}};
  }
  return std::nullopt;
}

}  // namespace tercel::cpu

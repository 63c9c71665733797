// What each Op makes of single elements.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "base/error.hpp"
#include "graph/expression.hpp"
#include "tensor/element.hpp"

namespace tercel::reference {

// Floats go to an integer type through int64, where they saturate.
template <class To, class From>
To converted(From x) {
  if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    const auto real = static_cast<double>(x);
    if (std::abs(real) < 0x1p63) return static_cast<To>(static_cast<int64_t>(real));
    if (!(real > 0)) return static_cast<To>(real < 0 ? std::numeric_limits<int64_t>::min() : 0);
    if (std::is_same_v<To, uint64_t> && real < 0x1p64) return static_cast<To>(real);
    return std::is_same_v<To, int64_t> ? std::numeric_limits<To>::max() : static_cast<To>(-1);
  } else {
    return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse): int8_t is a number
  }
}

template <class T>
T integer_power(T base, T exponent) {
  const auto wide = static_cast<int64_t>(base);  // NOLINT(bugprone-signed-char-misuse)
  if (exponent < T{0}) return wide != 1 && wide != -1 ? 0 : exponent % 2 == 0 ? 1 : base;
  uint64_t result = 1;
  for (auto square = static_cast<uint64_t>(wide); exponent > 0; exponent /= 2, square *= square) {
    if (exponent % 2 == 1) result *= square;
  }
  return static_cast<T>(result);
}

// What a T is computed in: integers wrap, and floats round as T does.
template <class T>
using Term = std::conditional_t<std::is_integral_v<T>, std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>,
                                std::conditional_t<std::is_same_v<T, float>, float, double>>;

// Calls `use` with the function of two T that `op` stands for, whose result is still to be converted to T. This has
// the four that can fold many elements into one.
template <class T, class Use>
void with_combination(Op op, const Use& use) {
  switch (op) {
    case Op::add: return use([](Term<T> a, Term<T> b) { return a + b; });
    case Op::multiply: return use([](Term<T> a, Term<T> b) { return a * b; });
    case Op::min: return use([](T a, T b) { return a < b || std::isnan(static_cast<Term<T>>(a)) ? a : b; });
    case Op::max: return use([](T a, T b) { return a > b || std::isnan(static_cast<Term<T>>(a)) ? a : b; });
    default: unsupported("no such arithmetic on this type");
  }
}

// Likewise for all arithmetic on integers. A function of one operand ignores the second.
template <std::integral T, class Use>
void with_arithmetic(Op op, const Use& use) {
  using Bits = Term<T>;
  constexpr Bits width = 8 * sizeof(T);
  static constexpr auto is_minus_one = [](T b) { return std::is_signed_v<T> && b == static_cast<T>(-1); };
  switch (op) {
    case Op::negate: return use([](Bits a, Bits) { return 0 - a; });
    case Op::abs: return use([](T a, T) { return a > 0 ? static_cast<Bits>(a) : 0 - static_cast<Bits>(a); });
    case Op::sign: return use([](T a, T) { return a > 0 ? 1 : a == 0 ? 0 : -1; });
    case Op::floor:
    case Op::ceil:
    case Op::round: return use([](T a, T) { return a; });

    case Op::subtract: return use([](Bits a, Bits b) { return a - b; });

    case Op::divide:
      return use([](T a, T b) {
        return b == 0 ? 0 : is_minus_one(b) ? 0 - static_cast<Bits>(a) : static_cast<Bits>(a / b);
      });
    case Op::remainder: return use([](T a, T b) { return b == 0 || is_minus_one(b) ? 0 : a % b; });
    case Op::power: return use([](T a, T b) { return integer_power(a, b); });

    case Op::prelu: return use([](T a, Bits b) { return static_cast<Bits>(a) * (a > 0 ? 1 : b); });
    case Op::bit_and: return use([](Bits a, Bits b) { return a & b; });
    case Op::bit_or: return use([](Bits a, Bits b) { return a | b; });
    case Op::bit_xor: return use([](Bits a, Bits b) { return a ^ b; });
    case Op::shift_left: return use([](Bits a, Bits b) { return b < width ? a << b : 0; });
    case Op::shift_right: return use([](T a, Bits b) { return b < width ? a >> b : a >> (width - 1) >> 1; });
    default: return with_combination<T>(op, use);
  }
}

// Likewise for floats. What a float32 operation would not round exactly is computed in double.
template <class T, class Use>
  requires(!std::integral<T>)
void with_arithmetic(Op op, const Use& use) {
  using Real = Term<T>;
  switch (op) {
    case Op::negate: return use([](Real a, Real) { return -a; });
    case Op::abs: return use([](Real a, Real) { return std::abs(a); });
    case Op::sign: return use([](Real a, Real) { return a > 0 ? 1 : a < 0 ? -1 : a; });
    case Op::floor: return use([](Real a, Real) { return std::floor(a); });
    case Op::ceil: return use([](Real a, Real) { return std::ceil(a); });
    case Op::round: return use([](Real a, Real) { return std::rint(a); });
    case Op::sqrt: return use([](Real a, Real) { return std::sqrt(a); });
    case Op::exp: return use([](double a, double) { return std::exp(a); });
    case Op::log: return use([](double a, double) { return std::log(a); });
    case Op::sin: return use([](double a, double) { return std::sin(a); });
    case Op::cos: return use([](double a, double) { return std::cos(a); });
    case Op::tanh: return use([](double a, double) { return std::tanh(a); });
    case Op::erf: return use([](double a, double) { return std::erf(a); });
    case Op::sigmoid: return use([](double a, double) { return 1 / (1 + std::exp(-a)); });

    case Op::subtract: return use([](Real a, Real b) { return a - b; });

    case Op::divide: return use([](Real a, Real b) { return a / b; });
    case Op::remainder: return use([](Real a, Real b) { return std::fmod(a, b); });
    case Op::power: return use([](double a, double b) { return std::pow(a, b); });

    case Op::prelu: return use([](Real a, Real b) { return a < 0 ? a * b : a; });
    default: return with_combination<T>(op, use);
  }
}

}  // namespace tercel::reference

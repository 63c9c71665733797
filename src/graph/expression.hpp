// Elementwise expressions: what a Map computes, and what other primitives may apply to their result.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "tercel/tensor.hpp"

namespace tercel {

// Operands have the type of the result, except for those of `cast`, `bitcast`, `quantize` and the comparisons, and
// the condition of `select`. Each result is rounded, or wrapped, to its type.
enum class Op : uint8_t {
  // Leaves.
  input,    // the node's input number `arguments[0]`, repeated along its axes of size 1
  result,   // what the node's primitive computed
  literal,  // `value`
  // One operand.
  cast,     // to an integer: towards zero, NaN as 0; to a boolean: whether it is not zero
  bitcast,  // the same bits, as another type of their size
  negate,
  abs,
  sign,
  floor,
  ceil,
  round,  // half to even
  sqrt,
  exp,
  log,
  sin,
  cos,
  tanh,
  erf,
  sigmoid,
  // Two operands.
  add,
  subtract,
  multiply,
  divide,     // integers: towards zero, and 0 where the divisor is
  remainder,  // with the sign of the dividend; integers: 0 where the divisor is
  power,
  min,    // NaN if either is; `and` on booleans
  max,    // NaN if either is; `or` on booleans
  prelu,  // a < 0 ? a * b : a
  bit_and,
  bit_or,
  bit_xor,
  shift_left,   // a shift that is negative or not below the width moves all bits out
  shift_right,  // likewise; signed types fill with their sign
  equal,
  less,
  less_equal,
  // From two float32 to an integer type of 8 or 16 bits: round(a) + b, half to even and saturated; b, the zero point,
  // if a is NaN.
  quantize,
  // Three operands.
  select,  // a ? b : c
};

constexpr int operand_count(Op op) {
  if (op <= Op::literal) return 0;
  if (op <= Op::sigmoid) return 1;
  return op == Op::select ? 3 : 2;
}

// Whether backends may round it differently.
constexpr bool is_transcendental(Op op) { return (op >= Op::exp && op <= Op::sigmoid) || op == Op::power; }

constexpr bool is_comparison(Op op) { return op == Op::equal || op == Op::less || op == Op::less_equal; }

struct Instruction {
  Op op = Op::literal;
  DType type = DType::float32;
  // Earlier instructions.
  std::array<int, 3> arguments{};
  double value = 0;

  friend bool operator==(const Instruction& a, const Instruction& b) {
    return a.op == b.op && a.type == b.type && a.arguments == b.arguments &&
           std::bit_cast<uint64_t>(a.value) == std::bit_cast<uint64_t>(b.value);
  }
};

// The last instruction gives the value.
using Expression = std::vector<Instruction>;

// Fusion stops here, so that evaluators can keep their registers on the stack.
inline constexpr size_t longest_expression = 48;

// Whether float32 holds every value of every instruction's type, and rounds as that type does. Such an expression can
// run in float32 vectors alone.
bool fits_float32(const Expression& expression);

}  // namespace tercel

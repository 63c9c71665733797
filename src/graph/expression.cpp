#include "graph/expression.hpp"

#include <algorithm>

namespace tercel {

bool fits_float32(const Expression& expression) {
  return std::all_of(expression.begin(), expression.end(), [&](const Instruction& instruction) {
    const Op op = instruction.op;
    switch (instruction.type) {
      case DType::float32: return true;
      case DType::boolean:
        return op <= Op::cast || is_comparison(op) || op == Op::select || op == Op::min || op == Op::max;
      case DType::int8:
      case DType::uint8:
      case DType::int16:
      case DType::uint16: return op <= Op::literal || op == Op::quantize;
      case DType::float16: return op <= Op::literal;
      default: return false;
    }
  });
}

}  // namespace tercel

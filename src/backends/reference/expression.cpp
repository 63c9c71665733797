#include "backends/reference/expression.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/error.hpp"
#include "tensor/element.hpp"

namespace tercel::reference {
namespace {

// Elements are taken a block at a time, so that decoding an instruction is paid once a block.
constexpr int64_t block = 64;

// Floats are computed as doubles and integers as int64; the instruction's type says which member is in use.
struct Register {
  std::array<double, block> real;
  std::array<int64_t, block> integer;
};

int64_t truncated(double x) {
  if (std::isnan(x)) return 0;
  return x >= 0x1p63 ? std::numeric_limits<int64_t>::max() : static_cast<int64_t>(std::max(x, -0x1p63));
}

int64_t wrapped(uint64_t x) { return static_cast<int64_t>(x); }

int64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? integer_power(base, exponent % 2 == 0 ? 0 : 1) : 0;
  uint64_t result = 1;
  for (auto square = static_cast<uint64_t>(base); exponent > 0; exponent /= 2, square *= square) {
    if (exponent % 2 == 1) result *= square;
  }
  return wrapped(result);
}

double compute(Op op, double a, double b) {
  switch (op) {
    case Op::negate: return -a;
    case Op::abs: return std::abs(a);
    case Op::sign: return a > 0 ? 1 : a < 0 ? -1 : a;
    case Op::floor: return std::floor(a);
    case Op::ceil: return std::ceil(a);
    case Op::round: return std::nearbyint(a);
    case Op::sqrt: return std::sqrt(a);
    case Op::exp: return std::exp(a);
    case Op::log: return std::log(a);
    case Op::sin: return std::sin(a);
    case Op::cos: return std::cos(a);
    case Op::tanh: return std::tanh(a);
    case Op::erf: return std::erf(a);
    case Op::sigmoid: return 1 / (1 + std::exp(-a));
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide: return a / b;
    case Op::remainder: return std::fmod(a, b);
    case Op::power: return std::pow(a, b);
    case Op::min: return a < b || std::isnan(a) ? a : b;
    case Op::max: return a > b || std::isnan(a) ? a : b;
    case Op::prelu: return a < 0 ? a * b : a;
    default: unsupported("no such arithmetic on floats");
  }
}

int64_t compute(Op op, int64_t a, int64_t b) {
  const auto ua = static_cast<uint64_t>(a);
  const auto ub = static_cast<uint64_t>(b);
  switch (op) {
    case Op::negate: return wrapped(0 - ua);
    case Op::abs: return a < 0 ? wrapped(0 - ua) : a;
    case Op::sign: return std::clamp<int64_t>(a, -1, 1);
    case Op::floor:
    case Op::ceil:
    case Op::round: return a;
    case Op::add: return wrapped(ua + ub);
    case Op::subtract: return wrapped(ua - ub);
    case Op::multiply: return wrapped(ua * ub);
    case Op::divide: return b == 0 ? 0 : b == -1 ? wrapped(0 - ua) : a / b;
    case Op::remainder: return b == 0 || b == -1 ? 0 : a % b;
    case Op::power: return integer_power(a, b);
    case Op::min: return std::min(a, b);
    case Op::max: return std::max(a, b);
    case Op::prelu: return a < 0 ? wrapped(ua * ub) : a;
    default: unsupported("no such arithmetic on integers");
  }
}

template <class T>
int64_t compare(Op op, T a, T b) {
  return op == Op::equal ? a == b : op == Op::less ? a < b : a <= b;
}

template <class T>
constexpr bool is_real = !std::is_integral_v<T>;

// Reads `count` elements, from number `first` of `shape` on, repeating `input` along its axes of size 1.
void load(const Array& input, const Dims& shape, int64_t first, int64_t count, Register& out) {
  Strided layout = input.layout;
  for (int axis = 0; axis < shape.rank(); ++axis) layout.strides[axis] *= layout.shape[axis] == 1 ? 0 : 1;
  layout.shape = shape;
  layout = layout.coalesced();
  if (layout.rank() == 0) layout = {{1}, {0}, layout.offset};
  with_element_type(input.type, [&]<class T>(std::type_identity<T>) {
    for (int64_t done = 0; done < count;) {
      const T* element = reinterpret_cast<const T*>(input.data) + layout.offset;
      int64_t rest = first + done;
      for (int axis = layout.rank() - 1; axis >= 0; rest /= layout.shape[axis--]) {
        element += rest % layout.shape[axis] * layout.strides[axis];
      }
      const int64_t end = std::min(count, done + layout.shape.back() - (first + done) % layout.shape.back());
      for (int64_t i = 0; done < end; ++done, i += layout.strides.back()) {
        if constexpr (is_real<T>) {
          out.real[done] = element[i];
        } else {
          out.integer[done] = int64_t{element[i]};
        }
      }
    }
  });
}

// Rounds or wraps to what `type` can hold.
void narrow(DType type, int64_t count, Register& x) {
  with_element_type(type, [&]<class T>(std::type_identity<T>) {
    for (int64_t i = 0; i < count; ++i) {
      if constexpr (is_real<T>) {
        x.real[i] = static_cast<T>(x.real[i]);
      } else {
        x.integer[i] = type == DType::boolean ? x.integer[i] != 0 : int64_t{static_cast<T>(x.integer[i])};
      }
    }
  });
}

void cast(DType from, DType to, int64_t count, const Register& x, Register& out) {
  for (int64_t i = 0; i < count; ++i) {
    if (is_float(to)) {
      out.real[i] = is_float(from) ? x.real[i] : static_cast<double>(x.integer[i]);
    } else {
      out.integer[i] = !is_float(from) ? x.integer[i] : to == DType::boolean ? x.real[i] != 0 : truncated(x.real[i]);
    }
  }
}

void quantize(DType type, int64_t count, const Register& steps, const Register& zero, Register& out) {
  const auto [lowest, highest] = integer_range(type);
  for (int64_t i = 0; i < count; ++i) {
    const double whole = std::isnan(steps.real[i]) ? 0 : std::nearbyint(steps.real[i]);
    out.integer[i] = truncated(std::clamp(whole + zero.real[i], lowest, highest));
  }
}

// Any instruction but a leaf.
void execute(const Expression& expression, size_t index, int64_t count, Register* registers) {
  const auto& [op, type, arguments, value] = expression[index];
  const DType from = expression[arguments[0]].type;
  const Register& a = registers[arguments[0]];
  const Register& b = registers[arguments[operand_count(op) > 1 ? 1 : 0]];
  Register& out = registers[index];
  if (op == Op::cast) return cast(from, type, count, a, out);
  if (op == Op::quantize) return quantize(type, count, a, b, out);
  const auto on = [&](auto bank) {
    for (int64_t i = 0; i < count; ++i) {
      if (op == Op::select) {
        (out.*bank)[i] = ((a.integer[i] != 0 ? b : registers[arguments[2]]).*bank)[i];
      } else if (is_comparison(op)) {
        out.integer[i] = compare(op, (a.*bank)[i], (b.*bank)[i]);
      } else {
        (out.*bank)[i] = compute(op, (a.*bank)[i], (b.*bank)[i]);
      }
    }
  };
  is_float(is_comparison(op) ? from : type) ? on(&Register::real) : on(&Register::integer);
}

}  // namespace

void evaluate_expression(const Expression& expression, std::span<const Array> inputs, const Array& result,
                         const Array& output) {
  std::array<Register, longest_expression> registers;
  const int64_t total = output.shape().count();
  for (int64_t first = 0; first < total; first += block) {
    const int64_t count = std::min(block, total - first);
    for (size_t index = 0; index < expression.size(); ++index) {
      const Instruction& instruction = expression[index];
      Register& out = registers.at(index);
      if (instruction.op == Op::literal) {
        std::fill_n(out.real.begin(), count, instruction.value);
        cast(DType::float64, instruction.type, count, out, out);
      } else if (operand_count(instruction.op) == 0) {
        load(instruction.op == Op::input ? inputs[instruction.arguments[0]] : result, output.shape(), first, count,
             out);
      } else {
        execute(expression, index, count, registers.data());
      }
      narrow(instruction.type, count, out);
    }
    const Register& last = registers[expression.size() - 1];
    with_element_type(output.type, [&]<class T>(std::type_identity<T>) {
      for (int64_t i = 0; i < count; ++i) {
        output.origin<T>()[first + i] = is_real<T> ? static_cast<T>(last.real[i]) : static_cast<T>(last.integer[i]);
      }
    });
  }
}

}  // namespace tercel::reference

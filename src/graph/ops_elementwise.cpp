#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <optional>

#include "base/error.hpp"
#include "graph/ops_coded.hpp"
#include "graph/ops_integer.hpp"
#include "tensor/element.hpp"

namespace tercel {
namespace {

Value first_value(std::initializer_list<Operand> operands) {
  const auto* found = std::find_if(operands.begin(), operands.end(), [](const Operand& x) { return !x.is_number; });
  return found == operands.end() ? Value() : found->value;
}

DType common_type(const Operand& a, const Operand& b) {
  const DType type = first_value({a, b}).type();
  if (!b.is_number && b.value.type() != type) {
    invalid_model("the operands ", type, a.value.shape(), " and ", b.value.type(), b.value.shape(), " differ in type");
  }
  return type;
}

// One instruction on `operands`. Plain numbers among them take `number_type`.
Value map(Op op, DType type, DType number_type, std::initializer_list<Operand> operands) {
  Builder& builder = first_value(operands).builder();
  Node node{Map{}, type};
  bool all_constant = true;
  for (const Operand& x : operands) {
    if (x.is_number) continue;
    if (op != Op::bitcast && op != Op::select) expect_computable(x.value);
    node.shape = broadcast_shapes(node.shape, x.value.shape());
    all_constant &= x.value.is_constant();
  }
  Instruction last{op, type};
  node.expression.reserve(operands.size() + 1);
  node.inputs.reserve(operands.size());
  for (const Operand& x : operands) {
    const DType operand_type = x.is_number ? number_type : x.value.type();
    // Arithmetic among constants stays lazy, so that it reads nothing yet.
    const auto literal = x.is_number                         ? x.number
                         : all_constant || op == Op::bitcast ? std::nullopt
                                                             : as_literal(x.value);
    last.arguments[node.expression.size()] = static_cast<int>(node.expression.size());
    if (literal) {
      const double value = operand_type == DType::float32 ? static_cast<float>(*literal) : *literal;
      node.expression.push_back({.op = Op::literal, .type = operand_type, .value = value});
      continue;
    }
    Dims aligned = x.value.shape();
    while (aligned.rank() < node.shape.rank()) aligned.insert(0, 1);
    node.expression.push_back({Op::input, operand_type, {static_cast<int>(node.inputs.size())}});
    node.inputs.push_back(reshape(x.value, aligned).id());
  }
  node.expression.push_back(last);
  return builder.add(std::move(node));
}

}  // namespace

std::optional<double> as_literal(Value x) {
  if (!x.is_constant() || x.count() != 1 || is_coded(x.type())) return std::nullopt;
  const double value = x.reals()[0];
  return is_float(x.type()) || std::abs(value) < 0x1p53 ? std::optional(value) : std::nullopt;
}

Dims broadcast_shapes(const Dims& a, const Dims& b) {
  if (a.rank() < b.rank()) return broadcast_shapes(b, a);
  Dims result = a;
  for (int axis = 0; axis < b.rank(); ++axis) {
    int64_t& size = result[a.rank() - b.rank() + axis];
    if (size == 1) size = b[axis];
    if (b[axis] != 1 && b[axis] != size) invalid_model("the shapes ", a, " and ", b, " do not broadcast");
  }
  return result;
}

Value apply(Op op, Value x) {
  if (op >= Op::sqrt && !is_float(x.type())) invalid_model("expected a float type, got ", x.type(), x.shape());
  return map(op, x.type(), x.type(), {x});
}

Value apply(Op op, Operand a, Operand b) {
  const DType type = common_type(a, b);
  if (op >= Op::bit_and && op <= Op::shift_right && is_float(type)) invalid_model("expected integers, got ", type);
  if (op == Op::power && is_float(type) && !a.is_number) {
    const auto exponent = b.is_number                        ? b.number
                          : b.value.rank() <= a.value.rank() ? as_literal(b.value)
                                                             : std::nullopt;
    if (exponent == 2) return a * a;
    if (exponent == 3) return a * a * a;
  }
  return map(op, is_comparison(op) ? DType::boolean : type, type, {a, b});
}

Value select(Value condition, Operand if_true, Operand if_false) {
  if (condition.type() != DType::boolean) invalid_model("expected a bool condition, got ", condition.type());
  const DType type = common_type(if_true, if_false);
  return map(Op::select, type, type, {condition, if_true, if_false});
}

Value round_to(DType type, Value steps, Operand zero) { return map(Op::quantize, type, DType::float32, {steps, zero}); }

Value cast(Value x, DType type) {
  if (x.type() == type) return x;
  if (is_coded(x.type())) return cast(decode(x), type);
  return is_coded(type) ? encode(x, type) : map(Op::cast, type, type, {x});
}

Value bitcast(Value x, DType type) {
  if (bits_of(type) != bits_of(x.type())) invalid_model(x.type(), " and ", type, " differ in size");
  return same_bytes(x, type);
}

Value same_bytes(Value x, DType type) { return x.type() == type ? x : map(Op::bitcast, type, type, {x}); }

}  // namespace tercel

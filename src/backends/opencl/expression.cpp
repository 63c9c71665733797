// Prints an expression as OpenCL C. The same text serves scalars and vectors, and its functions are in common.cl.
#include "backends/opencl/expression.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "tensor/element.hpp"

namespace tercel::opencl {
namespace {

// In these forms, A, B and C stand for the operands, T for the type of the first, and # for the vectors' width.
std::string_view float_form(Op op, bool is_double) {
  switch (op) {
    case Op::negate: return "-A";
    case Op::abs: return "fabs(A)";
    case Op::sign: return "A > 0 ? (T)1 : A < 0 ? (T)-1 : A";
    case Op::floor: return "floor(A)";
    case Op::ceil: return "ceil(A)";
    case Op::round: return "rint(A)";
    case Op::sqrt: return is_double ? "sqrt(A)" : "exact_root#(A)";
    case Op::exp: return "exp(A)";
    case Op::log: return "log(A)";
    case Op::sin: return "sin(A)";
    case Op::cos: return "cos(A)";
    // Some drivers give NaN for large arguments.
    case Op::tanh: return "tanh(A > 20 ? (T)20 : A < -20 ? (T)-20 : A)";
    case Op::erf: return "erf(A)";
    case Op::sigmoid: return "1 / (1 + exp(-A))";
    case Op::add: return "A + B";
    case Op::subtract: return "A - B";
    case Op::multiply: return "A * B";
    case Op::divide: return is_double ? "A / B" : "exact_quotient#(A, B)";
    case Op::remainder: return "fmod(A, B)";
    case Op::power: return "pow(A, B)";
    case Op::min: return "LEAST(A, B)";
    case Op::max: return "MOST(A, B)";
    case Op::prelu: return "A < 0 ? A * B : A";
    default: unsupported("no such arithmetic on floats");
  }
}

std::string_view integer_form(Op op, DType type) {
  switch (op) {
    case Op::negate: return "-(ulong)A";
    case Op::abs: return "abs(A)";
    case Op::sign: return "(A > 0) - (A < 0)";
    case Op::floor:
    case Op::ceil:
    case Op::round: return "A";
    case Op::add: return "(ulong)A + (ulong)B";
    case Op::subtract: return "(ulong)A - (ulong)B";
    case Op::multiply: return "(ulong)A * (ulong)B";
    case Op::divide: return is_unsigned(type) ? "B == 0 ? 0 : A / B" : "integer_quotient(A, B)";
    case Op::remainder:
      return is_unsigned(type) ? "B == 0 ? 0 : A % B"
                               : "(ulong)A - (B == 0 ? (ulong)A : (ulong)B * integer_quotient(A, B))";
    case Op::power: return is_unsigned(type) ? "unsigned_power(A, B)" : "integer_power(A, B)";
    case Op::min: return "min(A, B)";
    case Op::max: return "max(A, B)";
    case Op::prelu: return "A < 0 ? (ulong)A * (ulong)B : (ulong)A";
    case Op::bit_and: return "A & B";
    case Op::bit_or: return "A | B";
    case Op::bit_xor: return "A ^ B";
    case Op::shift_left: return "(ulong)B < 8 * sizeof(T) ? (ulong)A << B : 0";
    case Op::shift_right: return "(ulong)B < 8 * sizeof(T) ? A >> B : A >> (8 * sizeof(T) - 1) >> 1";
    default: unsupported("no such arithmetic on integers");
  }
}

// What chooses between vectors of `type`.
const char* mask_type(DType type) { return size_of(type) == 1 ? "char" : is_narrow(type) ? "short" : "int"; }

std::string form_of(const Instruction& step, DType from) {
  switch (step.op) {
    case Op::equal: return "A == B";
    case Op::less: return "A < B";
    case Op::less_equal: return "A <= B";
    case Op::select: return text("convert_", mask_type(step.type), "#(A) != (", mask_type(step.type), "#)0 ? B : C");
    case Op::bitcast:
      if (step.type == DType::float16) return "half_of(A)";
      return text("as_", register_type(step.type), from == DType::float16 ? "(half_bits(A))" : "(A)");
    case Op::cast:
      if (is_float(from) && step.type == DType::uint64)
        return "A >= 0x1p63f ? convert_ulong_sat(A) : convert_long_sat(A != A ? (T)0 : A)";
      return is_float(from) && !is_float(step.type) && step.type != DType::boolean
                 ? "convert_long#_sat(A != A ? (T)0 : A)"
                 : "A";
    case Op::quantize: {
      const auto [lowest, highest] = integer_range(step.type);
      return text("clamp(rint(A != A ? (T)0 : A) + B, (T)", lowest, ", (T)", highest, ')');
    }
    default:
      return std::string(is_float(step.type) ? float_form(step.op, from == DType::float64)
                                             : integer_form(step.op, from));
  }
}

class Printer {
 public:
  Printer(KernelSource& source, const Expression& expression, std::span<const Operand> inputs, std::string here)
      : source_(source), expression_(expression), inputs_(inputs), here_(std::move(here)), is_added_(inputs.size()) {}

  // Declares vINDEX.
  std::string statement(size_t index) {
    const Instruction& step = expression_[index];
    source_.need(step.type);
    const std::string type = type_of(step.type);
    std::string value = "(" + value_of(step) + ")";
    if (step.type == DType::boolean) {
      // A true comparison of vectors gives -1, and a stored boolean may be any byte.
      const std::string zero = step.op == Op::cast ? type_of(expression_[step.arguments[0]].type) : type;
      if (!is_comparison(step.op)) value = "(" + value + " != (" + zero + ")0)";
      value = "convert_" + type + value + " & (" + type + ")1";
    } else {
      value = (step.type == DType::float16 && operand_count(step.op) > 0 ? "rounded_to_half(convert_" : "(convert_") +
              type + value + ")";
    }
    return " const " + type + " v" + std::to_string(index) + " = " + value + ";";
  }

  // Of the inputs that the statements so far read.
  std::string declarations;
  std::string loads;

 private:
  std::string type_of(DType type) const { return register_type(type, source_.width()); }

  std::string value_of(const Instruction& step) {
    if (step.op == Op::result) return "result";
    if (step.op == Op::literal) return "(" + type_of(step.type) + ")(" + source_.literal(step.value, step.type) + ")";
    if (step.op != Op::input) return operation(step);
    const std::string name = "in" + std::to_string(step.arguments[0]);
    if (!is_added_[step.arguments[0]]) {
      source_.input(name, inputs_[step.arguments[0]], source_.width());
      declarations += name + "_t " + name + "_values[count]; ";
      loads += name + "_values[slot] = " + name + "_load(" + name + here_ + "); ";
    }
    is_added_[step.arguments[0]] = true;
    return name + "_values[slot]";
  }

  bool is_between_integers() const {
    const auto brings_floats = [](const Instruction& step) {
      return (step.op == Op::input || step.op == Op::result) && is_float(step.type);
    };
    return !is_float(expression_.back().type) && std::ranges::none_of(expression_, brings_floats);
  }

  std::string operation(const Instruction& step) const {
    // Between integers, a function must round as the reference's does, which is from double precision.
    const bool is_widened = is_transcendental(step.op) && is_float(step.type) && is_between_integers();
    const DType from = is_widened ? DType::float64 : expression_[step.arguments[0]].type;
    source_.need(from);
    const std::string form = form_of(step, from);
    std::string code;
    for (size_t at = 0; at < form.size(); ++at) {
      const auto is_letter = [&](size_t i) { return i < form.size() && std::isalpha(form[i]) != 0; };
      const char symbol = is_letter(at - 1) || is_letter(at + 1) ? '\0' : form[at];
      if (symbol >= 'A' && symbol <= 'C') {
        const std::string name = "v" + std::to_string(step.arguments[symbol - 'A']);
        code += is_widened ? "convert_" + type_of(from) + "(" + name + ")" : name;
      } else if (form[at] == '#') {
        code += source_.width() > 1 ? std::to_string(source_.width()) : "";
      } else {
        code += symbol == 'T' ? type_of(from) : form.substr(at, 1);
      }
    }
    return code;
  }

  KernelSource& source_;
  const Expression& expression_;
  std::span<const Operand> inputs_;
  std::string here_;
  std::vector<bool> is_added_;
};

}  // namespace

std::string combination(Op op, DType type) {
  if (op == Op::input) return "(b)";
  if (op == Op::min || op == Op::max) return op == Op::min ? "LEAST(a, b)" : "MOST(a, b)";
  const char* sign = op == Op::add ? " + " : " * ";
  if (!is_float(type)) return text("((ulong)(a)", sign, "(ulong)(b))");
  return text(type == DType::float16 ? "rounded_to_half" : "", "((a)", sign, "(b))");
}

void define_finish(KernelSource& source, const Expression& expression, std::span<const Operand> inputs,
                   const Operand& output) {
  const std::string here = "_at(" + coordinates(output.layout.rank()) + ")";
  Printer printer(source, expression, inputs, here);
  std::string code;
  for (size_t index = 0; index < expression.size(); ++index) code += printer.statement(index);
  const bool is_inlined = source.target().is_inlined;
  is_inlined ? source.define("y_t", register_type(output.type, source.width()))
             : source.output("y", output, source.width());
  const std::string last = expression.empty() ? "result" : "v" + std::to_string(expression.size() - 1);
  source.define("DECLARE_INPUTS(count)", printer.declarations);
  source.define("LOAD_INPUTS(slot)", printer.loads);
  source.define("FINISH_LOADED(slot, result)", "{", code, " const y_t stored = ", last, "; ",
                is_inlined ? "return stored" : "y_store(y" + here + ", stored)", "; }");
}

}  // namespace tercel::opencl

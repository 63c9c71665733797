#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "backends/cpu/gelu_forms.hpp"
#include "backends/cpu/map_program.hpp"
#include "tensor/element.hpp"

namespace tercel::cpu {
namespace {

using Entry = MapProgram::Entry;
constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr Activation identity{Activation::Kind::clamp, -infinity, infinity, 1, 0};

// MapCode lists the graph's operations from `negate` to `select` in their own order, but for those on bits.
constexpr MapCode code_of(Op op) {
  const int skipped = op > Op::shift_right ? static_cast<int>(Op::shift_right) - static_cast<int>(Op::prelu) : 0;
  return static_cast<MapCode>(static_cast<int>(op) - static_cast<int>(Op::bitcast) - skipped);
}
static_assert(code_of(Op::negate) == MapCode::negate && code_of(Op::add) == MapCode::add &&
              code_of(Op::select) == MapCode::select);

// The clamp that saturates to an integer type.
Activation range_of(DType type) {
  const float span = size_of(type) == 1 ? 256 : 65536;
  const float low = type == DType::int8 || type == DType::int16 ? -span / 2 : 0;
  return {.low = low, .high = low + span - 1};
}

// An operation between an earlier instruction and a number on its right.
struct WithNumber {
  Op op;
  int operand;
  float number;
};

// Applies `step` to the ramp clamp(x * scale + shift, low, high), if a ramp results.
bool extend(Activation& ramp, const WithNumber& step) {
  const float number = step.op == Op::subtract ? -step.number : step.number;
  if (step.op == Op::add || step.op == Op::subtract) {
    for (float* value : {&ramp.shift, &ramp.low, &ramp.high}) *value += number;
  } else if ((step.op == Op::multiply || step.op == Op::divide) && number > 0) {
    for (float* value : {&ramp.scale, &ramp.shift, &ramp.low, &ramp.high}) {
      *value = step.op == Op::divide ? *value / number : *value * number;
    }
  } else if (step.op == Op::min || step.op == Op::max) {
    for (float* value : {&ramp.low, &ramp.high})
      *value = step.op == Op::min ? std::min(*value, number) : std::max(*value, number);
  } else {
    return false;
  }
  return true;
}

class Selector {
 public:
  explicit Selector(const Expression& expression) : expression_(expression), entry_of_(expression.size(), -1) {}

  std::vector<Entry> run(Quantizer& quantizer) {
    int index = static_cast<int>(expression_.size()) - 1;
    const bool is_integer = expression_[index].type != DType::boolean && !is_float(expression_[index].type);
    if (is_integer) index = take_quantizer(index, quantizer);

    if (narrows_to_half(expression_)) {
      quantizer = {Element::float16};
      select(0);
      return std::move(entries_);
    }
    const int last = select(index);
    const Entry::Kind kind = entries_[last].kind;
    const bool is_for_tail = is_integer && kind == Entry::Kind::result;
    if (kind != Entry::Kind::instruction && !is_for_tail && !(is_integer && kind == Entry::Kind::input)) {
      entries_.push_back({.arguments = {last, -1, -1}});
    }
    return std::move(entries_);
  }

 private:
  // Lets the store round, and clamp too. Returns the instruction whose value it is to store.
  int take_quantizer(int index, Quantizer& quantizer) const {
    const Activation range = range_of(expression_[index].type);
    quantizer = {element_of(expression_[index].type), range.low, range.high, 0};
    const auto step = with_number(index);
    if (!step || step->op != Op::quantize) return index;
    quantizer = {quantizer.element, range.low - step->number, range.high - step->number,
                 static_cast<int32_t>(step->number)};
    const auto clamp = as_clamp(step->operand);
    // The store takes NaN as 0 before it clamps, which is right only if the clamp lets 0 pass; sums are never NaN.
    const bool may_fuse = clamp && (expression_[clamp->arguments[0]].op == Op::result ||
                                    (clamp->activation.low <= 0 && clamp->activation.high >= 0));
    if (!may_fuse) return step->operand;
    const auto within = [range = quantizer](float bound) {
      return std::nearbyint(std::clamp(bound, range.low, range.high));
    };
    quantizer.low = within(clamp->activation.low);
    quantizer.high = within(clamp->activation.high);
    return clamp->arguments[0];
  }

  // (cast(input) - zero) * scale, or the first part of that, is all done by the load.
  std::optional<Entry> as_load(int index) const {
    const auto& [op, type, arguments, value] = expression_[index];
    if (op == Op::cast && type == DType::float32) {
      const Instruction& input = expression_[arguments[0]];
      if (input.op != Op::input || is_float(input.type) || input.type == DType::boolean) return std::nullopt;
      return Entry{.kind = Entry::Kind::input, .arguments = {input.arguments[0], -1, -1}, .type = input.type};
    }
    const auto step = with_number(index);
    auto load = step && (op == Op::subtract || op == Op::multiply) ? as_load(step->operand) : std::nullopt;
    if (!step || !load || load->scale != 1 || (op == Op::subtract && load->value != 0)) return std::nullopt;
    (op == Op::subtract ? load->value : load->scale) = step->number;
    return load;
  }

  std::optional<WithNumber> with_number(int index) const {
    const auto& [op, type, arguments, value] = expression_[index];
    if (operand_count(op) != 2) return std::nullopt;
    const bool commutes = op == Op::add || op == Op::multiply || op == Op::min || op == Op::max;
    for (int side = 1; side >= (commutes ? 0 : 1); --side) {
      const Instruction& number = expression_[arguments[side]];
      if (number.op == Op::literal && std::isfinite(number.value)) {
        return WithNumber{op, arguments[1 - side], static_cast<float>(number.value)};
      }
    }
    return std::nullopt;
  }

  // Instruction `index` as a ramp of instruction `x`.
  std::optional<Activation> as_ramp(int index, int x) const {
    if (index == x) return identity;
    const auto step = with_number(index);
    auto ramp = step ? as_ramp(step->operand, x) : std::nullopt;
    return step && ramp && extend(*ramp, *step) ? ramp : std::nullopt;
  }

  // x times a bounded ramp of x, perhaps scaled. The entry's argument is still an instruction.
  std::optional<Entry> as_gate(int index) const {
    const auto& [op, type, arguments, value] = expression_[index];
    if (op != Op::multiply && op != Op::divide) return std::nullopt;
    if (const auto step = with_number(index)) {
      auto gate = as_gate(step->operand);
      return gate && extend(gate->activation, *step) ? gate : std::nullopt;
    }
    for (int side = 0; side < 2 && op == Op::multiply; ++side) {
      auto ramp = as_ramp(arguments[side], arguments[1 - side]);
      if (!ramp || !std::isfinite(ramp->high - ramp->low)) continue;
      ramp->kind = Activation::Kind::gate;
      return Entry{.code = MapCode::gate, .activation = *ramp, .arguments = {arguments[1 - side], -1, -1}};
    }
    return std::nullopt;
  }

  std::optional<Entry> as_clamp(int index) const {
    const auto step = with_number(index);
    if (!step || (step->op != Op::min && step->op != Op::max)) return std::nullopt;
    Entry clamp =
        as_clamp(step->operand)
            .value_or(Entry{.code = MapCode::clamp, .activation = identity, .arguments = {step->operand, -1, -1}});
    extend(clamp.activation, *step);
    return clamp;
  }

  Entry as_instruction(int index) const {
    const auto& [op, type, arguments, value] = expression_[index];
    if (const auto gate = as_gate(index)) return *gate;
    if (const auto clamp = as_clamp(index)) return *clamp;
    if (const auto gelu = as_gelu(expression_, index)) return *gelu;
    for (int side = 0; side < 2 && op == Op::multiply; ++side) {
      const Instruction& factor = expression_[arguments[side]];
      if (factor.op == Op::sigmoid && factor.arguments[0] == arguments[1 - side]) {
        return {.code = MapCode::silu, .arguments = {arguments[1 - side], -1, -1}};
      }
    }
    Entry entry{.code = op == Op::cast ? MapCode::not_zero : code_of(op)};
    if (op == Op::quantize) entry.activation = range_of(type);
    std::copy_n(arguments.begin(), operand_count(op), entry.arguments.begin());
    return entry;
  }

  // The entry that gives instruction `index`.
  int select(int index) {
    if (entry_of_[index] >= 0) return entry_of_[index];
    const auto& [op, type, arguments, value] = expression_[index];
    const auto load = as_load(index);
    if (!load && op == Op::cast && type == DType::float32) return select(arguments[0]);
    Entry entry{.kind = Entry::Kind::result};
    if (load) {
      entry = *load;
    } else if (op == Op::input) {
      entry = {.kind = Entry::Kind::input, .arguments = {arguments[0], -1, -1}, .type = type};
    } else if (op == Op::literal) {
      entry = {.kind = Entry::Kind::literal, .value = static_cast<float>(type == DType::boolean ? value != 0 : value)};
    } else if (op != Op::result) {
      entry = as_instruction(index);
      for (int& argument : entry.arguments) argument = argument < 0 ? argument : select(argument);
    }
    entries_.push_back(entry);
    return entry_of_[index] = static_cast<int>(entries_.size()) - 1;
  }

  const Expression& expression_;
  std::vector<int> entry_of_;
  std::vector<Entry> entries_;
};

}  // namespace

std::vector<MapProgram::Entry> select_instructions(const Expression& expression, Quantizer& quantizer) {
  return Selector(expression).run(quantizer);
}

bool narrows_to_half(const Expression& expression) {
  return expression == Expression{{Op::input, DType::float32}, {Op::cast, DType::float16}};
}

}  // namespace tercel::cpu

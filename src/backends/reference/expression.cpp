#include "backends/reference/expression.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "backends/reference/arithmetic.hpp"

namespace tercel::reference {
namespace {

// Elements are taken a block at a time, so that decoding an instruction is paid once a block. The instructions share
// this much room for theirs.
constexpr int64_t room_elements = 3072;

// Sets `count` elements at `out` from those at `a` and `b`, which are T.
template <class Result, class T, class Function>
void each(void* out, const void* a, const void* b, int64_t count, const Function& function) {
  auto* results = static_cast<Result*>(out);
  const auto* left = static_cast<const T*>(a);
  const auto* right = static_cast<const T*>(b);
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) results[i] = static_cast<Result>(function(left[i], right[i]));
}

// The compiler's own conversion is a call for each element, unless the processor is known to have one.
constexpr auto half_to_float = [](uint16_t bits, uint16_t /*same*/) {
  const int32_t size = bits & 0x7FFF;
  const int32_t rebiased = (size << 13) + (size >= 0x7C00 ? 224 << 23 : 112 << 23);
  const int32_t wide = size < 0x400 ? std::bit_cast<int32_t>(static_cast<float>(size) * 0x1p-24F) : rebiased;
  return std::bit_cast<float>(wide | (bits & 0x8000) << 16);
};

void cast(DType from, DType to, void* out, const void* x, int64_t count) {
  if (from == DType::float16 && to == DType::float32) return each<float, uint16_t>(out, x, x, count, half_to_float);
  with_element_type(from, [&]<class From>(std::type_identity<From>) {
    if (to == DType::boolean) return each<uint8_t, From>(out, x, x, count, [](From a, From) { return a != 0; });
    with_element_type(to, [&]<class To>(std::type_identity<To>) {
      if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
        // Vectors convert to int32 alone.
        int32_t outside = 0;
        const auto* elements = static_cast<const From*>(x);
#pragma omp simd reduction(| : outside)
        for (int64_t i = 0; i < count; ++i) outside |= std::abs(static_cast<float>(elements[i])) < 0x1p31F ? 0 : 1;
        if (outside == 0) return each<To, From>(out, x, x, count, [](From a, From) { return static_cast<int32_t>(a); });
      }
      each<To, From>(out, x, x, count, [](From a, From) { return converted<To>(a); });
    });
  });
}

// Reads `count` elements, from number `first` of `shape` on, repeating `input` along its axes of size 1.
template <class T>
void load(const Array& input, const Dims& shape, int64_t first, int64_t count, T* out) {
  Strided layout = input.layout;
  for (int axis = 0; axis < shape.rank(); ++axis) layout.strides[axis] *= layout.shape[axis] == 1 ? 0 : 1;
  layout.shape = shape;
  layout = layout.coalesced();
  Dims at = layout.shape;
  for (int axis = at.rank() - 1; axis >= 0; first /= layout.shape[axis--]) at[axis] = first % layout.shape[axis];
  for (const T* end = out + count; out < end; advance(at, layout.shape)) {
    const T* run = reinterpret_cast<const T*>(input.data) + layout.position(at);
    const int64_t length = std::min(end - out, layout.shape.back() - at.back());
    const int64_t stride = layout.strides.back();
    if (stride == 0) std::fill_n(out, length, *run);
    if (stride == 1) std::copy_n(run, length, out);
    for (int64_t i = 0; stride != 0 && stride != 1 && i < length; ++i) out[i] = run[i * stride];
    out += length;
    at.back() += length - 1;
  }
}

// Runs one expression over one block after another.
class Machine {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): clearing the room would cost more than most expressions
  Machine(const Expression& expression, std::span<const Array> inputs, const Array& result, const Array& output)
      : expression_(expression),
        inputs_(inputs),
        result_(result),
        output_(output),
        total_(output.shape().count()),
        block_(room_elements / std::ssize(expression_) / 16 * 16) {}

  void run() {
    for (first_ = 0; first_ < total_; first_ += block_) {
      count_ = std::min(block_, total_ - first_);
      std::byte* target = output_.data + (output_.layout.offset + first_) * size_of(output_.type);
      for (size_t index = 0; index < expression_.size(); ++index) {
        const Instruction& instruction = expression_[index];
        void* own = room_of(index);
        if (operand_count(instruction.op) == 0) {
          values_.at(index) = leaf(instruction, own);
          continue;
        }
        if (index + 1 == expression_.size()) own = target;
        execute(instruction, own);
        values_.at(index) = own;
      }
      const void* last = values_[expression_.size() - 1];
      if (is_raw_boolean(expression_.back())) {
        cast(DType::uint8, DType::boolean, target, last, count_);
      } else if (last != target) {
        std::memcpy(target, last, count_ * size_of(output_.type));
      }
    }
  }

 private:
  void* room_of(size_t index) { return &room_[index * block_ * sizeof(double)]; }

  // Whether its true elements may be any byte but 0.
  static bool is_raw_boolean(const Instruction& instruction) {
    return instruction.type == DType::boolean && instruction.op != Op::literal && instruction.op != Op::cast &&
           !is_comparison(instruction.op);
  }

  // The elements of instruction `index`, as `op` needs them.
  const void* operand(int index, Op op) {
    if (!is_raw_boolean(expression_[index]) || op == Op::select || op == Op::min || op == Op::max)
      return values_[index];
    cast(DType::uint8, DType::boolean, room_of(index), values_[index], count_);
    return room_of(index);
  }

  // Where the block's elements are: in `own`, or in place. What is the same in every block is written once.
  const void* leaf(const Instruction& instruction, void* own) const {
    return with_element_type(instruction.type, [&]<class T>(std::type_identity<T>) -> const void* {
      const bool is_boolean = instruction.type == DType::boolean;
      T* room = static_cast<T*>(own);
      if (instruction.op == Op::literal) {
        if (first_ == 0)
          std::fill_n(room, count_, converted<T>(is_boolean ? instruction.value != 0 : instruction.value));
        return own;
      }
      const Array& input = instruction.op == Op::input ? inputs_[instruction.arguments[0]] : result_;
      const int64_t size = input.shape().count();
      const void* elements = own;
      if (size == 1) {
        if (first_ == 0) std::fill_n(room, count_, *input.origin<T>());
      } else if (size == total_ && input.layout.is_dense()) {
        elements = input.origin<T>() + first_;
      } else {
        load(input, output_.shape(), first_, count_, room);
      }
      return elements;
    });
  }

  void execute(const Instruction& instruction, void* out) {
    const auto& [op, type, arguments, value] = instruction;
    const DType from = expression_[arguments[0]].type;
    const void* a = operand(arguments[0], op);
    const void* b = operand_count(op) > 1 ? operand(arguments[1], op) : a;
    if (op == Op::cast) return cast(from, type, out, a, count_);
    if (is_comparison(op)) return compare(op, from, out, a, b);
    if (op == Op::bitcast) {
      std::memmove(out, a, count_ * size_of(type));
    } else {
      with_element_type(type,
                        [&]<class T>(std::type_identity<T>) { compute<T>(instruction, static_cast<T*>(out), a, b); });
    }
  }

  void compare(Op op, DType type, void* out, const void* a, const void* b) const {
    with_element_type(type, [&]<class T>(std::type_identity<T>) {
      if (op == Op::equal) return each<uint8_t, T>(out, a, b, count_, std::equal_to<T>());
      if (op == Op::less) return each<uint8_t, T>(out, a, b, count_, std::less<T>());
      each<uint8_t, T>(out, a, b, count_, std::less_equal<T>());
    });
  }

  template <class T>
  void compute(const Instruction& instruction, T* out, const void* a, const void* b) const {
    const int64_t count = count_;
    if (instruction.op == Op::select) {
      const std::array choices{static_cast<const T*>(values_[instruction.arguments[2]]), static_cast<const T*>(b)};
      for (int64_t i = 0; i < count; ++i) out[i] = choices[static_cast<const uint8_t*>(a)[i] != 0 ? 1 : 0][i];
    } else if (instruction.op == Op::quantize) {
      each<T, float>(out, a, b, count, [range = integer_range(instruction.type)](double steps, double zero) {
        return converted<int32_t>(
            std::clamp((std::isnan(steps) ? 0 : std::rint(steps)) + zero, range.first, range.second));
      });
    } else {
      with_arithmetic<T>(instruction.op, [&](const auto& function) { each<T, T>(out, a, b, count, function); });
    }
  }

  const Expression& expression_;
  std::span<const Array> inputs_;
  const Array& result_;
  const Array& output_;
  int64_t total_;
  int64_t block_;
  int64_t first_ = 0;
  int64_t count_ = 0;
  // Of each instruction: its elements in this block, as its type.
  std::array<const void*, longest_expression> values_;
  alignas(64) std::array<std::byte, room_elements * sizeof(double)> room_;
};

}  // namespace

void evaluate_expression(const Expression& expression, std::span<const Array> inputs, const Array& result,
                         const Array& output) {
  Machine(expression, inputs, result, output).run();
}

}  // namespace tercel::reference

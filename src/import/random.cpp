#include "import/random.hpp"

#include <numbers>

namespace tercel {

// The low half counts the calls. The high half is the seed, or else the number among the bits of a NaN.
ConstantPtr first_key(std::optional<uint32_t> seed, int node_number) {
  const uint64_t key = uint64_t{seed.value_or(0x7F800001U + node_number)} << 32U;
  return Constant::stored(DType::int64, {1}, copy_bytes(std::as_bytes(std::span(&key, 1))));
}

Value uniform_numbers(Value key, const Dims& shape) {
  return key.builder().add(Random{}, DType::float32, shape, {&key, 1});
}

// By the transform of Box and Muller.
Value normal_numbers(Value key, const Dims& shape) {
  const Value numbers = uniform_numbers(key, {2, shape.count()});
  const Value radius = apply(Op::sqrt, apply(Op::log, slice(numbers, 0, 0, 1)) * -2.0);
  const Value angle = slice(numbers, 0, 1, 1) * (2 * std::numbers::pi);
  return reshape(radius * apply(Op::cos, angle), shape);
}

}  // namespace tercel

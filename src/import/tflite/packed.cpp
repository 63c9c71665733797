#include "import/tflite/packed.hpp"

#include <utility>

#include "base/arithmetic.hpp"
#include "base/error.hpp"

namespace tercel::tflite {

ConstantPtr from_packed(DType type, int bits, const Dims& shape, ConstantPtr packed) {
  const int64_t count = shape.count();
  const int per_byte = 8 / bits;
  if (packed->shape().count() != ceil_div(count, per_byte)) {
    invalid_model(type == DType::int8 ? "int" : "uint", bits, shape, " needs ", ceil_div(count, per_byte),
                  " bytes, but has ", packed->shape().count());
  }
  return Constant::encoded(type, shape, [=, packed = std::move(packed)](std::byte* elements) {
    const Constant::Elements bytes = packed->elements();
    for (int64_t i = 0; i < count; ++i) {
      const std::byte on_top = bytes.get()[i * bits / 8] << (8 - bits - i * bits % 8);
      const int value = type == DType::int8 ? int{std::to_integer<int8_t>(on_top)} : std::to_integer<int>(on_top);
      elements[i] = static_cast<std::byte>(value >> (8 - bits));
    }
  });
}

}  // namespace tercel::tflite

#include "import/nibbles.hpp"

#include <utility>

#include "base/arithmetic.hpp"
#include "base/error.hpp"

namespace tercel {

ConstantPtr from_nibbles(DType type, const Dims& shape, ConstantPtr packed) {
  const int64_t count = shape.count();
  if (packed->shape().count() != ceil_div(count, 2)) {
    invalid_model(type == DType::int8 ? "int4" : "uint4", shape, " needs ", ceil_div(count, 2), " bytes, but has ",
                  packed->shape().count());
  }
  return Constant::encoded(type, shape, [type, count, packed = std::move(packed)](std::byte* elements) {
    const Constant::Elements bytes = packed->elements();
    for (int64_t i = 0; i < count; ++i) {
      const int bits = std::to_integer<int>(bytes.get()[i / 2] >> (i % 2 * 4)) & 15;
      elements[i] = static_cast<std::byte>(type == DType::int8 && bits >= 8 ? bits - 16 : bits);
    }
  });
}

}  // namespace tercel

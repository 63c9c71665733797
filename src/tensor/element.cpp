#include "tensor/element.hpp"

#include <array>
#include <ostream>

namespace tercel {

int64_t size_of(DType type) {
  return with_element_type(type, []<class T>(std::type_identity<T>) { return int64_t{sizeof(T)}; });
}

std::string_view name_of(DType type) {
  static constexpr std::array names{
      "float32",       "float16",       "float64",         "int8",        "uint8",           "int16",
      "uint16",        "int32",         "uint32",          "int64",       "uint64",          "bool",
      "bfloat16",      "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu",
      "float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn",   "int4",        "uint4",           "int2",
      "uint2"};
  static_assert(names.size() == type_count);
  return names.at(static_cast<size_t>(type));
}

std::ostream& operator<<(std::ostream& stream, DType type) { return stream << name_of(type); }

}  // namespace tercel

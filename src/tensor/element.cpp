#include "tensor/element.hpp"

#include <array>
#include <ostream>

namespace tercel {

int64_t size_of(DType type) {
  return with_element_type(type, []<class T>(std::type_identity<T>) { return int64_t{sizeof(T)}; });
}

std::string_view name_of(DType type) {
  static constexpr std::array names{"float32", "float16", "float64", "int8",  "uint8", "int16",
                                    "uint16",  "int32",   "uint32",  "int64", "bool"};
  return names.at(static_cast<size_t>(type));
}

std::ostream& operator<<(std::ostream& stream, DType type) { return stream << name_of(type); }

}  // namespace tercel

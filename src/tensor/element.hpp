// The C++ type behind each DType.
#pragma once

#include <cstdint>
#include <type_traits>

#include "tercel/tensor.hpp"

namespace tercel {

#ifdef __aarch64__
using Half = __fp16;
#else
using Half = _Float16;
#endif

constexpr bool is_float(DType type) {
  return type == DType::float32 || type == DType::float16 || type == DType::float64;
}

// Calls `work(std::type_identity<T>())`. A boolean is a uint8_t, since files and callers may store any byte in one.
template <class Work>
decltype(auto) with_element_type(DType type, const Work& work) {
  switch (type) {
    case DType::float32: return work(std::type_identity<float>());
    case DType::float16: return work(std::type_identity<Half>());
    case DType::float64: return work(std::type_identity<double>());
    case DType::int8: return work(std::type_identity<int8_t>());
    case DType::int16: return work(std::type_identity<int16_t>());
    case DType::uint16: return work(std::type_identity<uint16_t>());
    case DType::int32: return work(std::type_identity<int32_t>());
    case DType::uint32: return work(std::type_identity<uint32_t>());
    case DType::int64: return work(std::type_identity<int64_t>());
    case DType::uint8:
    case DType::boolean: break;
  }
  return work(std::type_identity<uint8_t>());
}

}  // namespace tercel

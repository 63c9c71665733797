// The C++ type behind each DType.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "tercel/tensor.hpp"

namespace tercel {

#ifdef __aarch64__
using Half = __fp16;
#else
using Half = _Float16;
#endif

inline constexpr float largest_half = 65504;

inline constexpr int type_count = static_cast<int>(DType::uint2) + 1;

// A type that only stores numbers. Backends move its bits, and graph/ops_coded.hpp converts them.
constexpr bool is_coded(DType type) { return type > DType::boolean; }

// The unsigned integer that holds a coded type's bits. Any other type stays.
constexpr DType storage_type(DType type) {
  return !is_coded(type) ? type : type == DType::bfloat16 ? DType::uint16 : DType::uint8;
}

constexpr bool is_unsigned(DType type) {
  return type == DType::uint8 || type == DType::uint16 || type == DType::uint32 || type == DType::uint64;
}

constexpr bool is_float(DType type) {
  return type == DType::float32 || type == DType::float16 || type == DType::float64;
}

// An integer type of 8 or 16 bits.
constexpr bool is_narrow(DType type) {
  return type == DType::int8 || type == DType::uint8 || type == DType::int16 || type == DType::uint16;
}

// The lowest and the highest value of an integer type.
inline std::pair<double, double> integer_range(DType type) {
  const auto half = static_cast<double>(uint64_t{1} << (8 * size_of(type) - 1));
  return is_unsigned(type) ? std::pair(0.0, 2 * half - 1) : std::pair(-half, half - 1);
}

// Calls `work(std::type_identity<T>())`. A boolean is a uint8_t, since files and callers may store any byte in one.
template <class Work>
decltype(auto) with_element_type(DType type, const Work& work) {
  switch (storage_type(type)) {
    case DType::float32: return work(std::type_identity<float>());
    case DType::float16: return work(std::type_identity<Half>());
    case DType::float64: return work(std::type_identity<double>());
    case DType::int8: return work(std::type_identity<int8_t>());
    case DType::int16: return work(std::type_identity<int16_t>());
    case DType::uint16: return work(std::type_identity<uint16_t>());
    case DType::int32: return work(std::type_identity<int32_t>());
    case DType::uint32: return work(std::type_identity<uint32_t>());
    case DType::int64: return work(std::type_identity<int64_t>());
    case DType::uint64: return work(std::type_identity<uint64_t>());
    default: return work(std::type_identity<uint8_t>());
  }
}

}  // namespace tercel

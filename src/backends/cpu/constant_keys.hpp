// What this backend keeps with a constant, besides the packed weights of layers, whose keys begin with a positive
// number.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "graph/constant.hpp"

namespace tercel::cpu {

enum class Kept : uint8_t {
  largest_sum,
  narrow_bias,
  recurrent_weights,
  is_below_one,
  is_bfloat16,
  is_float16,
  fits_float16,
  is_dense,
  outliers
};

constexpr int64_t key_of(Kept kept) { return -1 - static_cast<int64_t>(kept); }

// What `find()` gave the first time, so that a later plan reads nothing.
template <class T, class Find>
T kept_answer(const Constant& constant, const std::vector<int64_t>& key, const Find& find) {
  const auto kept = constant.packed(key, [&] {
    const auto answer = std::make_shared<T>(find());
    return Constant::Elements(answer, reinterpret_cast<const std::byte*>(answer.get()));
  });
  return *reinterpret_cast<const T*>(kept.get());
}

}  // namespace tercel::cpu

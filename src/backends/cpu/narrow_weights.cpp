#include "backends/cpu/narrow_weights.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace tercel::cpu {
namespace {

constexpr float least_normal_half = 0x1p-14F;
constexpr float half_steps = 0x1p24F;

constexpr auto is_half = [](float x) {
  const float size = std::abs(x);
  if (size >= least_normal_half) return size < 0x1p16F && std::bit_cast<uint32_t>(x) % (1U << 13U) == 0;
  return size < least_normal_half && static_cast<float>(static_cast<int32_t>(size * half_steps)) == size * half_steps;
};

// A cast would be a library call on the oldest CPUs that this is compiled for.
constexpr auto half_bits = [](float x) {
  const float size = std::abs(x);
  const uint32_t magnitude = size < least_normal_half ? static_cast<uint32_t>(size * half_steps)
                                                      : (std::bit_cast<uint32_t>(size) >> 13U) - ((127U - 15U) << 10U);
  return static_cast<uint16_t>((std::bit_cast<uint32_t>(x) >> 16U & 0x8000U) | magnitude);
};

}  // namespace

Storage exact_storage(const Constant& weights, Constant::Elements& elements) {
  constexpr int64_t key = -4;
  const auto kept = weights.packed({key}, [&] {
    const Constant& base = *weights.as_view().first;
    elements = base.unaligned_elements();
    const auto all_are = [&, count = base.shape().count()](const auto& holds) {
      for (int64_t index = 0; index < count; ++index) {
        float x = 0;
        std::memcpy(&x, elements.get() + index * sizeof x, sizeof x);
        if (!holds(x)) return false;
      }
      return true;
    };
    const auto is_brain_float = [](float x) { return std::bit_cast<uint32_t>(x) % (1U << 16U) == 0; };
    const auto storage = std::make_shared<Storage>(all_are(is_brain_float) ? Storage::bfloat16
                                                   : all_are(is_half)      ? Storage::float16
                                                                           : Storage::float32);
    return Constant::Elements(storage, reinterpret_cast<const std::byte*>(storage.get()));
  });
  return *reinterpret_cast<const Storage*>(kept.get());
}

void store_narrow(Storage storage, std::span<const float> weights, uint16_t* to) {
  if (storage == Storage::float16) {
    std::ranges::transform(weights, to, half_bits);
  } else {
    std::ranges::transform(weights, to,
                           [](float x) { return static_cast<uint16_t>(std::bit_cast<uint32_t>(x) >> 16U); });
  }
}

}  // namespace tercel::cpu

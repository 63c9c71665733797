#include "backends/cpu/narrow_weights.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "backends/cpu/constant_keys.hpp"
#include "tensor/element.hpp"

namespace tercel::cpu {
namespace {

constexpr float least_normal_half = 0x1p-14F;
constexpr float half_steps = 0x1p24F;

constexpr auto is_half = [](float x) {
  const float size = std::abs(x);
  if (size >= least_normal_half) return size < 0x1p16F && std::bit_cast<uint32_t>(x) % (1U << 13U) == 0;
  return size < least_normal_half && static_cast<float>(static_cast<int32_t>(size * half_steps)) == size * half_steps;
};

// Whether `holds` for every weight. The answer is kept with them under `key`.
template <class Holds>
bool all_are(const Constant& weights, Kept key, Constant::Elements& elements, const Holds& holds) {
  return kept_answer<bool>(weights, {key_of(key)}, [&] {
    const Constant& base = *weights.as_view().first;
    if (!elements) elements = base.unaligned_elements();
    bool all = true;
    for (int64_t index = 0, count = base.shape().count(); all && index < count; ++index) {
      float x = 0;
      std::memcpy(&x, elements.get() + index * sizeof x, sizeof x);
      all = holds(x);
    }
    return all;
  });
}

}  // namespace

Storage exact_storage(const Constant& weights, Constant::Elements& elements) {
  const auto is_brain_float = [](float x) { return std::bit_cast<uint32_t>(x) % (1U << 16U) == 0; };
  if (all_are(weights, Kept::is_bfloat16, elements, is_brain_float)) return Storage::bfloat16;
  return all_are(weights, Kept::is_float16, elements, is_half) ? Storage::float16 : Storage::float32;
}

bool fits_range(Storage storage, const Constant& weights, Constant::Elements& elements) {
  return storage == Storage::bfloat16 ||
         all_are(weights, Kept::fits_float16, elements, [](float x) { return std::abs(x) <= largest_half; });
}

void store_narrow(const Kernels& kernels, Storage storage, std::span<const float> weights, uint16_t* to) {
  if (storage == Storage::float16) {
    kernels.narrow({Element::float16}, {const_cast<float*>(weights.data()), 0, 1}, {reinterpret_cast<float*>(to), 0, 1},
                   1, std::ssize(weights));
  } else {
    std::ranges::transform(weights, to,
                           [](float x) { return static_cast<uint16_t>(std::bit_cast<uint32_t>(x) >> 16U); });
  }
}

}  // namespace tercel::cpu

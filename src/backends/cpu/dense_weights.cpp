#include "backends/cpu/dense_weights.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <vector>

#include "backends/cpu/constant_keys.hpp"

namespace tercel::cpu {
namespace {

constexpr int64_t sampled_channels = 16;
// Of the mean magnitude in a channel.
constexpr double least_size = 1.0 / 32;
// A triangular matrix has half.
constexpr double least_share = 0.6;

// `layout` is [1, channels, rows, columns, depth].
std::vector<float> magnitudes(const std::byte* elements, const Strided& layout, int64_t channel) {
  std::vector<float> sizes(layout.shape.slice(2, 5).count());
  float* next = sizes.data();
  for (int64_t tap = 0; tap < layout.shape[2] * layout.shape[3]; ++tap) {
    int64_t at = layout.offset + channel * layout.strides[1] + tap / layout.shape[3] * layout.strides[2] +
                 tap % layout.shape[3] * layout.strides[3];
    for (const float* end = next + layout.shape[4]; next != end; ++next, at += layout.strides[4]) {
      std::memcpy(next, elements + at * sizeof(float), sizeof(float));
      *next = std::abs(*next);
    }
  }
  return sizes;
}

}  // namespace

bool is_dense(const Constant& weights, Constant::Elements& elements) {
  return kept_answer<bool>(weights, {key_of(Kept::is_dense)}, [&] {
    const auto [base, layout] = weights.as_view();
    if (!elements) elements = base->unaligned_elements();
    const int64_t count = std::min(sampled_channels, layout.shape[1]);
    double surplus = 0;
    for (int64_t index = 0; index < count; ++index) {
      const std::vector<float> sizes = magnitudes(elements.get(), layout, index * layout.shape[1] / count);
      const auto terms = static_cast<double>(sizes.size());
      const auto least = static_cast<float>(std::reduce(sizes.begin(), sizes.end()) / terms * least_size);
      if (least == 0) continue;  // a channel of zeros is exact
      surplus +=
          static_cast<double>(std::ranges::count_if(sizes, [&](float x) { return x > least; })) - least_share * terms;
    }
    return surplus > 0;
  });
}

}  // namespace tercel::cpu

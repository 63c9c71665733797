#include "backends/cpu/byte_resampler.hpp"

#include <algorithm>
#include <array>

#include "base/arithmetic.hpp"

namespace tercel::cpu {

ByteResampler::ByteResampler(const Resampling& columns, const Strided& image)
    : pairs_(ceil_div(columns.taps, 2)), elements_(std::ssize(columns.first) * image.shape[3]) {
  for (const int axis : {2, 3}) {
    const int64_t reach = (image.shape[axis] - 1) * image.strides[axis];
    lowest_ += std::min<int64_t>(reach, 0);
    extent_ += std::abs(reach);
  }
  std::vector<int64_t> offsets(2 * pairs_ * elements_);
  weights_.resize(offsets.size());
  for (int64_t tap = 0; tap < 2 * pairs_; ++tap) {
    // An odd count of taps repeats its last, without weight.
    const int64_t read = std::min(tap, columns.taps - 1);
    for (int64_t pixel = 0, element = 0; element < elements_; ++pixel) {
      const float weight = columns.taps == 1 ? 1 : columns.weights[pixel * columns.taps + read];
      for (int64_t channel = 0; channel < image.shape[3]; ++channel, ++element) {
        offsets[2 * (tap / 2 * elements_ + element) + tap % 2] =
            (columns.first[pixel] + read) * image.strides[2] + channel * image.strides[3] - lowest_;
        weights_[tap * elements_ + element] = tap == read ? weight : 0;
      }
    }
  }
  // All picks take as many bytes, since stores whose addresses had to be loaded would hold up the loads after them.
  while (!plan_picks(offsets)) --pick_bytes_;
}

bool ByteResampler::plan_picks(std::span<const int64_t> offsets) {
  picks_.clear();
  for (size_t first = 0; first < offsets.size(); first += pick_bytes_) {
    const auto wanted = offsets.subspan(first, std::min<size_t>(pick_bytes_, offsets.size() - first));
    const auto [low, high] = std::ranges::minmax(wanted);
    if (high - low >= BytePick::width) return false;
    BytePick& pick = picks_.emplace_back(BytePick{std::min(low, std::max<int64_t>(extent_ - BytePick::width, 0))});
    for (size_t i = 0; i < wanted.size(); ++i) pick.order[i] = static_cast<uint8_t>(wanted[i] - pick.from);
  }
  return true;
}

int64_t ByteResampler::scratch_bytes() const { return 2 * pairs_ * elements_ + BytePick::width; }

double ByteResampler::cycles(int64_t lanes) const {
  return static_cast<double>(std::ssize(picks_) + 4 * pairs_ * ceil_div(elements_, lanes));
}

void ByteResampler::run(const Kernels& kernels, const uint8_t* row, uint8_t* scratch, float* output) const {
  std::array<uint8_t, BytePick::width> padded{};
  const bool is_short = extent_ < BytePick::width;
  if (is_short) std::copy_n(row + lowest_, extent_, padded.begin());
  kernels.resample_bytes({is_short ? padded.data() : row + lowest_, picks_.data(), std::ssize(picks_), pick_bytes_,
                          scratch, weights_.data(), pairs_, elements_, output});
}

}  // namespace tercel::cpu

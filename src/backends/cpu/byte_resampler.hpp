// Resamples the rows of a picture of bytes where they lie. A pixel has too few channels to fill a vector, so shuffles
// bring the bytes of all taps together, and vectors then run along the whole row.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backends/cpu/kernels/kernels.hpp"
#include "graph/primitives.hpp"

namespace tercel::cpu {

class ByteResampler {
 public:
  // `image` may have any strides.
  ByteResampler(const Resampling& columns, const Strided& image);

  int64_t scratch_bytes() const;
  double cycles(int64_t lanes) const;
  // From the row's first pixel to dense floats.
  void run(const Kernels& kernels, const uint8_t* row, uint8_t* scratch, float* output) const;

 private:
  // Fails if one load cannot hold the bytes of each pick.
  bool plan_picks(std::span<const int64_t> offsets);

  int64_t pairs_;
  int64_t elements_;
  // The lowest of a row's bytes, counted from its first pixel, and how many lie from there to the highest.
  int64_t lowest_ = 0;
  int64_t extent_ = 1;
  int64_t pick_bytes_ = BytePick::width;
  std::vector<BytePick> picks_;
  std::vector<float> weights_;
};

}  // namespace tercel::cpu

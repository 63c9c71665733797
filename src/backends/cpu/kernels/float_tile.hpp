#pragma once

#include "backends/cpu/kernels/sink.hpp"

namespace tercel::cpu::TERCEL_ISA {

// The part of the dot kernel's `Math` that is the same for all sums of floats.
template <int Vectors>
class FloatTile {
 public:
  using Sum = Vec;

  HWY_INLINE FloatTile(const DotArgs& args, const Sink& sink)
      : sink_(sink), last_(args.channels - (Vectors - 1) * lanes), is_whole_(args.channels == Vectors * lanes) {
    for (int v = 0; v < Vectors; ++v)
      bias_[v] = v + 1 < Vectors ? load_bias(sink, v * lanes, Whole()) : load_bias(sink, v * lanes, last_);
  }

  template <int Pixels>
  HWY_INLINE void start(Vec (&sums)[Pixels][Vectors], int64_t /*pixel*/) const {
    TERCEL_UNROLL
    for (int i = 0; i < Pixels * Vectors; ++i) sums[i / Vectors][i % Vectors] = bias_[i % Vectors];
  }

  template <int Pixels>
  HWY_INLINE void finish(Vec (&sums)[Pixels][Vectors], int64_t pixel) const {
    if (lanes < 16 && is_whole_) {
      TERCEL_ISA::finish(sums, sink_, target_at(sink_, pixel, 0), Whole());
    } else {
      TERCEL_ISA::finish(sums, sink_, target_at(sink_, pixel, 0), Part(last_));
    }
  }

 protected:
  Vec bias_[Vectors];

 private:
  const Sink& sink_;
  Part last_;
  bool is_whole_;
};

}  // namespace tercel::cpu::TERCEL_ISA

// The dot kernel's `Math` for integers.
#pragma once

#include "backends/cpu/kernels/integer/arithmetic.hpp"
#include "backends/cpu/kernels/integer/sink.hpp"

namespace tercel::cpu::TERCEL_ISA {

template <int Vectors>
class IntegerMath {
 public:
  using Input = Term;
  using Sum = Ints;
  using Weight = int32_t;
#ifdef TERCEL_SQUARES
  static constexpr Reading reading = Reading::squares;
#else
  static constexpr Reading reading = plain_reading;
#endif

  HWY_INLINE IntegerMath(const DotArgs& args, const IntegerSink& sink)
      : sink_(sink), last_(args.channels - (Vectors - 1) * lanes), is_whole_(args.channels == Vectors * lanes) {
    for (int v = 0; v < Vectors; ++v)
      start_[v] = v + 1 < Vectors ? first_sum(sink, v * lanes, Whole()) : first_sum(sink, v * lanes, last_);
  }

#if HWY_ARCH_ARM_A64
  HWY_INLINE static Ints load(const Weight* weights) {
    return group == 2 ? arm::words_apart(hn::LoadU(ints, weights)) : hn::LoadU(ints, weights);
  }
  template <int Lane>
  HWY_INLINE static Ints multiply_lane(Ints x, Ints weights, Ints sum) {
    return group == 2 ? arm::add_words<Lane>(x, weights, sum) : arm::add_bytes<Lane>(x, weights, sum);
  }
  HWY_INLINE static Ints multiply_add(Ints x, Ints weights, Ints sum) { return arm::add_square(x, weights, sum); }
#else
  HWY_INLINE static Ints load(const Weight* weights) { return hn::LoadU(ints, weights); }
  HWY_INLINE static Ints multiply_add(Ints x, Ints weights, Ints sum) {
    return TERCEL_ISA::multiply_add(x, weights, sum);
  }
#endif

  template <int Pixels>
  HWY_INLINE void start(Ints (&sums)[Pixels][Vectors], int64_t pixel) const {
    const Ints* start = start_;
    TERCEL_UNROLL
    for (int i = 0; i < Pixels * Vectors; ++i) {
      // On Arm a load fills two registers, and leaves the vector pipes free.
      if (HWY_ARCH_ARM_A64 && i % Vectors == 0) step_on(start, 0);
      sums[i / Vectors][i % Vectors] = start[i % Vectors];
    }
    if (group == 2 || !sink_.pixel_corrections) return;
    TERCEL_UNROLL
    for (int i = 0; i < Pixels * Vectors; ++i) {
      sums[i / Vectors][i % Vectors] -= hn::Set(ints, sink_.pixel_corrections[pixel + i / Vectors]);
    }
  }

  template <int Pixels>
  HWY_INLINE void finish(const Ints (&sums)[Pixels][Vectors], int64_t pixel) const {
    if (lanes < 16 && is_whole_) {
      TERCEL_ISA::finish(sums, sink_, pixel * sink_.pixel_stride, 0, Whole());
    } else {
      TERCEL_ISA::finish(sums, sink_, pixel * sink_.pixel_stride, 0, Part(last_));
    }
  }

 private:
  Ints start_[Vectors];
  const IntegerSink& sink_;
  Part last_;
  bool is_whole_;
};

}  // namespace tercel::cpu::TERCEL_ISA

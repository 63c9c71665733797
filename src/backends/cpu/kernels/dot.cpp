#include "backends/cpu/kernels/dot_tiles.hpp"
#include "backends/cpu/kernels/entries.hpp"
#include "backends/cpu/kernels/sink.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

template <bool Paired, int Vectors>
class FloatMath {
 public:
  using Input = float;
  using Sum = Vec;

  HWY_INLINE FloatMath(const DotArgs& args, const Sink& sink)
      : sink_(sink), last_(args.channels - (outputs - 1) * lanes), is_whole_(args.channels == outputs * lanes) {
    for (int v = 0; v < outputs; ++v) {
      const Vec bias = v + 1 < outputs ? load_bias(sink, v * lanes, Whole()) : load_bias(sink, v * lanes, last_);
      Paired ? hn::StoreInterleaved2(bias, zero(), floats, start_ + 2 * v * lanes)
             : Whole::store(bias, start_ + v * lanes);
    }
  }

  HWY_INLINE static Vec broadcast(const float* input) {
    if constexpr (!Paired) return splat(*input);
    double pair = 0;
    __builtin_memcpy(&pair, input, sizeof pair);
    return hn::BitCast(floats, hn::Set(hn::Repartition<double, decltype(floats)>(), pair));
  }
  HWY_INLINE static Vec multiply_add(Vec x, Vec weights, Vec sum) { return hn::MulAdd(x, weights, sum); }

  template <int Pixels>
  HWY_INLINE void start(Vec (&sums)[Pixels][Vectors], int64_t /*pixel*/) const {
    TERCEL_UNROLL
    for (int i = 0; i < Pixels * Vectors; ++i)
      sums[i / Vectors][i % Vectors] = Whole::load(start_ + i % Vectors * lanes);
  }

  template <int Pixels>
  HWY_INLINE void finish(const Vec (&sums)[Pixels][Vectors], int64_t pixel) const {
    Vec results[Pixels][outputs];
    TERCEL_UNROLL
    for (int i = 0; i < Pixels * outputs; ++i) {
      const int p = i / outputs;
      const int v = i % outputs;
      if constexpr (Paired) {
        const Vec low = sums[p][2 * v];
        const Vec high = sums[p][least(2 * v + 1, Vectors - 1)];
        results[p][v] = hn::ConcatEven(floats, high, low) + hn::ConcatOdd(floats, high, low);
      } else {
        results[p][v] = sums[p][v];
      }
    }
    if (lanes < 16 && is_whole_) {
      TERCEL_ISA::finish(results, sink_, target_at(sink_, pixel, 0), Whole());
    } else {
      TERCEL_ISA::finish(results, sink_, target_at(sink_, pixel, 0), Part(last_));
    }
  }

 private:
  static constexpr int outputs = Paired ? (Vectors + 1) / 2 : Vectors;

  // The bias, which in a pair goes to the first.
  alignas(64) float start_[(Vectors + 1) * lanes];
  const Sink& sink_;
  Part last_;
  bool is_whole_;
};

template <int Vectors>
using Singles = FloatMath<false, Vectors>;
template <int Vectors>
using Pairs = FloatMath<true, Vectors>;

}  // namespace

void dot(const DotArgs& args, const Sink& sink) {
  if (has_pairs && args.paired) return dot_panel<Pairs, has_pairs ? 3 : 1>(vectors_in(2 * args.channels), args, sink);
  dot_panel<Singles, panel_vectors>(vectors_in(args.channels), args, sink);
}

}  // namespace tercel::cpu::TERCEL_ISA

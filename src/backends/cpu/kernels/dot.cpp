#include "backends/cpu/kernels/dot_tiles.hpp"
#include "backends/cpu/kernels/entries.hpp"
#include "backends/cpu/kernels/sink.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

template <class Stored, int Vectors>
class FloatMath {
 public:
  using Input = float;
  using Sum = Vec;
  using Weight = Stored;

  HWY_INLINE FloatMath(const DotArgs& args, const Sink& sink)
      : sink_(sink), last_(args.channels - (Vectors - 1) * lanes), is_whole_(args.channels == Vectors * lanes) {
    for (int v = 0; v < Vectors; ++v)
      bias_[v] = v + 1 < Vectors ? load_bias(sink, v * lanes, Whole()) : load_bias(sink, v * lanes, last_);
  }

  HWY_INLINE static Vec load(const Weight* weights) {
    if constexpr (sizeof(Weight) == sizeof(float)) {
      return Whole::load(weights);
    } else {
      return hn::PromoteTo(floats, hn::LoadU(hn::Rebind<Weight, decltype(floats)>(), weights));
    }
  }
  HWY_INLINE static Vec multiply_add(Vec x, Vec weights, Vec sum) { return hn::MulAdd(x, weights, sum); }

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

 private:
  Vec bias_[Vectors];
  const Sink& sink_;
  Part last_;
  bool is_whole_;
};

template <int Vectors>
using OnFloats = FloatMath<float, Vectors>;
template <int Vectors>
using OnHalves = FloatMath<hwy::float16_t, Vectors>;
template <int Vectors>
using OnBrainFloats = FloatMath<hwy::bfloat16_t, Vectors>;

// The first lane alone.
struct Single {
  HWY_INLINE static Vec load(const float* from) { return splat(*from); }
  HWY_INLINE static void store(Vec x, float* to) { *to = hn::GetLane(x); }
};

template <int Pixels>
HWY_INLINE void lone_tile(const DotArgs& args, const Sink& sink, Cursor& cursor) {
  const float* inputs[Pixels];
  next_pixels(args, cursor, inputs);
  Vec sums[Pixels];
  TERCEL_UNROLL
  for (int p = 0; p < Pixels; ++p) sums[p] = zero();
  const auto* weights = static_cast<const float*>(args.weights);
  for (const int32_t *offset = args.offsets, *end = offset + args.depth; offset != end; ++offset, weights += lanes) {
    const Vec row = in_register(Whole::load(weights));
    TERCEL_UNROLL
    for (int p = 0; p < Pixels; ++p) sums[p] = hn::MulAdd(Whole::load(inputs[p] + *offset), row, sums[p]);
  }
  // Each round adds neighbouring lanes, until every pixel has one lane.
  TERCEL_UNROLL
  for (int count = Pixels, left = lanes; left > 1; left /= 2, count = (count + 1) / 2) {
    TERCEL_UNROLL
    for (int i = 0; i < (count + 1) / 2; ++i) {
      const Vec high = sums[least(2 * i + 1, count - 1)];
      sums[i] = hn::ConcatEven(floats, high, sums[2 * i]) + hn::ConcatOdd(floats, high, sums[2 * i]);
    }
  }
  alignas(64) float totals[lanes];
  Whole::store(sums[0] + splat(sink.bias ? *sink.bias : 0), totals);
  Vec results[Pixels][1];
  TERCEL_UNROLL
  for (int p = 0; p < Pixels; ++p) results[p][0] = splat(totals[p]);
  finish(results, sink, target_at(sink, cursor.pixel, 0), Single());
}

void lone_dot(DotArgs args, Sink sink) {
  constexpr int pixels = least(8, lanes);
  Cursor cursor{args.input, args.left_in_row, 0, nullptr, 0};
  for (; cursor.pixel + pixels <= args.pixels; cursor.pixel += pixels) lone_tile<pixels>(args, sink, cursor);
  for (; cursor.pixel < args.pixels; ++cursor.pixel) lone_tile<1>(args, sink, cursor);
}

}  // namespace

void dot(const DotArgs& args, const Sink& sink) {
  if (args.is_lone) return lone_dot(args, sink);
  if constexpr (has_halves) {
    const int64_t vectors = vectors_in(args.channels);
    if (args.storage == Storage::float16) return dot_panel<OnHalves, false, panel_vectors>(vectors, args, sink);
    if (args.storage == Storage::bfloat16) return dot_panel<OnBrainFloats, false, panel_vectors>(vectors, args, sink);
  }
  dot_with<OnFloats>(args, sink);
}

}  // namespace tercel::cpu::TERCEL_ISA

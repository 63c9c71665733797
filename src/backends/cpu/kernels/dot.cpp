#include "backends/cpu/kernels/arm.hpp"
#include "backends/cpu/kernels/dot_tiles.hpp"
#include "backends/cpu/kernels/entries.hpp"
#include "backends/cpu/kernels/float_tile.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

template <class Stored, int Vectors>
struct FloatMath : FloatTile<Vectors> {
  using FloatTile<Vectors>::FloatTile;
  using Input = float;
  using Weight = Stored;
  static constexpr Reading reading = plain_reading;

  HWY_INLINE static Vec load(const Weight* weights) {
    if constexpr (sizeof(Weight) == sizeof(float)) {
      return Whole::load(weights);
    } else {
      return hn::PromoteTo(floats, hn::LoadU(hn::Rebind<Weight, decltype(floats)>(), weights));
    }
  }
#if HWY_ARCH_ARM_A64
  template <int Lane>
  HWY_INLINE static Vec multiply_lane(Vec x, Vec weights, Vec sum) {
    return arm::add_floats<Lane>(x, weights, sum);
  }
#else
  HWY_INLINE static Vec multiply_add(Vec x, Vec weights, Vec sum) { return hn::MulAdd(x, weights, sum); }
#endif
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

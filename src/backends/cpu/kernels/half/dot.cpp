// Products of 16-bit floats, for Precision::fast: bfloat16 where TERCEL_BRAIN_FLOATS is defined, and otherwise float16.
#include "backends/cpu/kernels/arm.hpp"
#include "backends/cpu/kernels/dot_tiles.hpp"
#include "backends/cpu/kernels/half/brain_math.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

constexpr hn::Rebind<uint16_t, decltype(floats)> narrow_lanes;

#ifdef TERCEL_BRAIN_FLOATS
constexpr Storage type = Storage::bfloat16;
constexpr int group = 2;

template <int Vectors>
using HalfMath = BrainMath<Vectors>;

HWY_INLINE hn::Vec<decltype(narrow_lanes)> rounded(Vec x) {
#if HWY_ARCH_ARM_A64
  return arm::to_brain_floats(x);
#else
  hn::Vec<decltype(narrow_lanes)> narrow;
  asm("vcvtneps2bf16 %1, %0" : "=v"(narrow.raw) : "v"(x.raw));
  return narrow;
#endif
}
#else
constexpr Storage type = Storage::float16;
constexpr int group = 1;
constexpr hn::Rebind<hwy::float16_t, decltype(floats)> halves;

template <int Vectors>
struct HalfMath : FloatTile<Vectors> {
  using FloatTile<Vectors>::FloatTile;
  using Input = uint16_t;
  using Weight = uint16_t;
  using Partial = arm::Halves;
  static constexpr Reading reading = Reading::lanes;

  HWY_INLINE static Partial load(const Weight* weights) { return hn::LoadU(hn::DFromV<Partial>(), weights); }
  template <int Lane>
  HWY_INLINE static Partial multiply_lane(Partial x, Partial weights, Partial sum) {
    return arm::add_halves<Lane>(x, weights, sum);
  }
  HWY_INLINE static Vec widened(Partial x, bool is_upper) {
    const auto both = hn::BitCast(hn::Twice<decltype(halves)>(), x);
    return is_upper ? hn::PromoteUpperTo(floats, both) : hn::PromoteLowerTo(floats, both);
  }
};

HWY_INLINE hn::Vec<decltype(narrow_lanes)> rounded(Vec x) { return hn::BitCast(narrow_lanes, hn::DemoteTo(halves, x)); }
#endif

void half_dot(const DotArgs& args, const Sink& sink) {
  dot_panel<HalfMath, false, panel_vectors>(vectors_in(args.channels), args, sink);
}

void round_rows(const Matrix& from, const Matrix& to, int64_t rows, int64_t columns) {
  for_each_row<float, uint16_t>(from, to, rows, columns, [](const float* source, uint16_t* target, int64_t count) {
    for_each_vector(count, [&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA {
      used.store(narrow_lanes, rounded(used.load(source + at)), target + at);
    });
  });
}

void pair_rows(const Matrix& from, const Matrix& to, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; row += 2) {
    const float* source = from.data + row * from.row_stride;
    for_each_vector(columns, [&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA {
      const Ints first = hn::PromoteTo(ints, rounded(used.load(source + at)));
      const Vec next = row + 1 < rows ? used.load(source + from.row_stride + at) : zero();
      const Ints pairs = first | hn::ShiftLeft<16>(hn::PromoteTo(ints, rounded(next)));
      used.store(hn::BitCast(floats, pairs), to.data + row / 2 * to.row_stride + at);
    });
  }
}

constexpr Reading reading = HalfMath<1>::reading;

}  // namespace

extern const HalfKernels half_kernels;
const HalfKernels half_kernels{type,     group,      reading,
                               half_dot, round_rows, reading == Reading::broadcast ? pair_rows : nullptr};

}  // namespace tercel::cpu::TERCEL_ISA

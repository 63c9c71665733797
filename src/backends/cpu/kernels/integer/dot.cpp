#include "backends/cpu/kernels/dot_tiles.hpp"
#include "backends/cpu/kernels/integer/arithmetic.hpp"
#include "backends/cpu/kernels/integer/sink.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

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

template <class T>
void stage_line(const T* from, Term* to, int64_t count) {
  int64_t at = 0;
  for (; at + term_lanes <= count; at += term_lanes) hn::StoreU(load_terms(from + at), terms, to + at);
  if (at < count) hn::StoreN(load_terms(from + at, count - at), terms, to + at, count - at);
}

template <class T>
void stage_pixels(const T* from, const Matrix& layout, Term* to, int64_t pixels, int64_t channels) {
  if (layout.column_stride == 1) {
    if (layout.row_stride == channels) return stage_line(from, to, pixels * channels);
    for (int64_t pixel = 0; pixel < pixels; ++pixel)
      stage_line(from + pixel * layout.row_stride, to + pixel * channels, channels);
    return;
  }
  int64_t pixel = 0;
  for (; channels == 3 && layout.row_stride == 1 && pixel + term_lanes <= pixels; pixel += term_lanes) {
    const auto plane = [&](int64_t i) { return load_terms(from + pixel + i * layout.column_stride); };
    hn::StoreInterleaved3(plane(0), plane(1), plane(2), terms, to + 3 * pixel);
  }
  for (; pixel < pixels; ++pixel) {
    for (int64_t c = 0; c < channels; ++c)
      to[pixel * channels + c] = to_term(from[pixel * layout.row_stride + c * layout.column_stride]);
  }
}

}  // namespace

void integer_dot(const DotArgs& args, const IntegerSink& sink) { dot_with<IntegerMath>(args, sink); }

void stage(Element element, const Matrix& from, void* to, int64_t pixels, int64_t channels) {
  with_image_element(element, [&]<class T>(Type<T>) {
    stage_pixels(reinterpret_cast<const T*>(from.data), from, static_cast<Term*>(to), pixels, channels);
  });
}

extern const IntegerKernels integer_kernels;
const IntegerKernels integer_kernels{
    .group = group,
    .term = group == 2              ? Element::int16
            : hwy::IsSigned<Term>() ? Element::int8
                                    : Element::uint8,
    .reading = IntegerMath<1>::reading,
    .dot = integer_dot,
    .stage = stage,
    .depthwise = integer_depthwise,
    .interleave = interleave,
#ifndef TERCEL_BYTES
    .winograd_input = integer_winograd_input,
    .winograd_output = integer_winograd_output,
#endif
};

}  // namespace tercel::cpu::TERCEL_ISA

#include "backends/cpu/kernels/dot_tiles.hpp"
#include "backends/cpu/kernels/integer/dot_math.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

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

#if HWY_ARCH_X86 && !defined(TERCEL_BYTES)
template <int Vectors>
struct OnByteWeights : IntegerMath<Vectors> {
  using IntegerMath<Vectors>::IntegerMath;
  using Weight = int16_t;

  HWY_INLINE static Ints load(const Weight* weights) {
    return hn::BitCast(ints, load_terms(reinterpret_cast<const int8_t*>(weights)));
  }
};

template <int Vectors>
void dot_one_pixel(const DotArgs& args, const IntegerSink& sink) {
  if constexpr (Vectors > 1) {
    if (vectors_in(args.channels) < Vectors) return dot_one_pixel<Vectors - 1>(args, sink);
  }
  Cursor cursor{args.input, args.left_in_row, 0, nullptr, 0};
  dot_tiles<OnByteWeights<Vectors>, false, 1, Vectors>(args, OnByteWeights<Vectors>(args, sink), 1, cursor);
}
#endif

}  // namespace

void integer_dot(const DotArgs& args, const IntegerSink& sink) {
#if HWY_ARCH_X86 && !defined(TERCEL_BYTES)
  if (args.storage == Storage::int8) return dot_one_pixel<4>(args, sink);
#endif
  dot_with<IntegerMath>(args, sink);
}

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

#ifndef TERCEL_BYTES
    .winograd_input = integer_winograd_input,
    .winograd_output = integer_winograd_output,
#endif
};

}  // namespace tercel::cpu::TERCEL_ISA

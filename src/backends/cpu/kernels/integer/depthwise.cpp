// The taps of one column of the window share a lane, so that the dot instruction takes them at once.
#include "backends/cpu/kernels/integer/arithmetic.hpp"
#include "backends/cpu/kernels/integer/sink.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

template <int Pixels, class Lanes>
HWY_INLINE void depthwise_tile(const GroupedWindow& window, const IntegerSink& sink, int64_t pixel, int64_t channel,
                               const Lanes& used) {
  const int32_t* inputs[Pixels];
  const int32_t* input = window.input + pixel * window.pixel_stride + channel;
  const Ints first = first_sum(sink, channel, used);
  Ints sums[Pixels][1];
  TERCEL_UNROLL
  for (int p = 0; p < Pixels; ++p, step_on(input, window.pixel_stride)) {
    inputs[p] = input;
    sums[p][0] = first;
  }
  const int32_t* weights = window.weights + channel * window.depth;
  for (const int32_t *offset = window.offsets, *end = offset + window.depth; offset != end;
       ++offset, weights += lanes) {
    const Ints taps = in_register(hn::LoadU(ints, weights));
    const int64_t at = *offset;
    TERCEL_UNROLL
    for (int p = 0; p < Pixels; ++p) sums[p][0] = multiply_add(hn::LoadU(ints, inputs[p] + at), taps, sums[p][0]);
  }
  finish(sums, sink, pixel * sink.pixel_stride, channel, used);
}

// Covers as many pixels as it can with tiles of `Pixels`, and the rest with one smaller tile.
template <int Pixels>
void depthwise_tiles(const GroupedWindow& shared_window, const IntegerSink& shared_sink, int64_t pixel) {
  const GroupedWindow window = shared_window;  // copies, which the stores cannot alias
  const IntegerSink sink = shared_sink;
  for (; pixel + Pixels <= window.pixels; pixel += Pixels) {
    for_each_vector(window.channels, [&](int64_t channel, const auto& used) TERCEL_INLINE_LAMBDA {
      depthwise_tile<Pixels>(window, sink, pixel, channel, used);
    });
  }
  if constexpr (Pixels > 1) {
    if (pixel < window.pixels) depthwise_tiles<Pixels - 1>(shared_window, shared_sink, pixel);
  }
}

template <class T>
void interleave_rows(const void* const* rows, int64_t count, Term* to) {
  const T* sources[group];
  for (int i = 0; i < group; ++i) sources[i] = static_cast<const T*>(rows[i]);
  const auto interleave_vector = [&](int64_t at, int64_t used) TERCEL_INLINE_LAMBDA {
    const auto row = [&](int i) TERCEL_INLINE_LAMBDA { return load_terms(sources[i % group] + at, used); };
    if constexpr (group == 4) {
      hn::StoreInterleaved4(row(0), row(1), row(2), row(3), terms, to + at * group);
    } else {
      hn::StoreInterleaved2(row(0), row(1), terms, to + at * group);
    }
  };
  int64_t at = 0;
  for (; at + term_lanes <= count; at += term_lanes) interleave_vector(at, term_lanes);
  if (at < count) interleave_vector(at, count - at);
}

}  // namespace

void integer_depthwise(const GroupedWindow& window, const IntegerSink& sink) {
  window.pixels % 8 != 0 && window.pixels % 7 == 0 ? depthwise_tiles<7>(window, sink, 0)
                                                   : depthwise_tiles<8>(window, sink, 0);
}

void interleave(Element element, const RowGroup& rows, int64_t count, int32_t* to) {
  with_image_element(element,
                     [&]<class T>(Type<T>) { interleave_rows<T>(rows.rows, count, reinterpret_cast<Term*>(to)); });
}

}  // namespace tercel::cpu::TERCEL_ISA

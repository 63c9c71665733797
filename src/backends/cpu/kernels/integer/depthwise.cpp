// The taps of one column of the window share a lane, so that the dot instruction takes them at once.
#include "backends/cpu/kernels/integer/arithmetic.hpp"
#include "backends/cpu/kernels/integer/sink.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

// Where four vectors of sums make only 16 bytes, those are best one pixel's, for a single store.
constexpr bool has_wide_tiles = HWY_ARCH_ARM_A64;

struct Couple {
  Ints first, second;
};

// With one instruction.
HWY_INLINE Couple load_couple(const int32_t* from) {
  Couple x{hn::LoadU(ints, from), hn::LoadU(ints, from + lanes)};
#if HWY_ARCH_ARM_A64
  asm("" : "+w"(x.first.raw), "+w"(x.second.raw));
#endif
  return x;
}

// Whether the window is three columns that move on by one, so that an input serves three pixels.
HWY_INLINE bool slides(const GroupedWindow& window) {
  return window.depth == 3 && window.offsets[0] == 0 && window.offsets[1] == window.pixel_stride &&
         window.offsets[2] == 2 * window.pixel_stride;
}

// For a window that slides.
template <int Pixels>
HWY_INLINE void sliding_tile(const GroupedWindow& window, const IntegerSink& sink, int64_t pixel, int64_t channel,
                             const Ints (&first)[4]) {
  Ints sums[Pixels][4];
  TERCEL_UNROLL
  for (int v = 0; v < 4; v += 2) {
    const int32_t* weights = window.weights + (channel + v * lanes) * 3;
    const Couple taps[]{load_couple(weights), load_couple(weights + 2 * lanes), load_couple(weights + 4 * lanes)};
    const Ints own[][2]{
        {taps[0].first, taps[1].second}, {taps[0].second, taps[2].first}, {taps[1].first, taps[2].second}};
    const int32_t* input = window.input + pixel * window.pixel_stride + channel + v * lanes;
    TERCEL_UNROLL
    for (int column = 0; column < Pixels + 2; ++column, step_on(input, window.pixel_stride)) {
      const Couple x = load_couple(input);
      TERCEL_UNROLL
      for (int t = 0; t < 3; ++t) {
        const int p = column - t;
        if (p < 0 || p >= Pixels) continue;
        sums[p][v] = multiply_add(x.first, own[t][0], t == 0 ? first[v] : sums[p][v]);
        sums[p][v + 1] = multiply_add(x.second, own[t][1], t == 0 ? first[v + 1] : sums[p][v + 1]);
      }
    }
  }
  finish(sums, sink, pixel * sink.pixel_stride, channel, Whole());
}

// `last` has the last vector's lanes.
template <int Pixels, int Vectors, class Lanes>
HWY_INLINE void depthwise_tile(const GroupedWindow& window, const IntegerSink& sink, int64_t pixel, int64_t channel,
                               const Ints (&first)[Vectors], const Lanes& last) {
  const int32_t* inputs[Pixels];
  const int32_t* input = window.input + pixel * window.pixel_stride + channel;
  Ints sums[Pixels][Vectors];
  TERCEL_UNROLL
  for (int p = 0; p < Pixels; ++p, step_on(input, window.pixel_stride)) {
    inputs[p] = input;
    TERCEL_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[p][v] = first[v];
  }
  const int32_t* weights = window.weights + channel * window.depth;
  for (const int32_t *offset = window.offsets, *end = offset + window.depth; offset != end;
       ++offset, weights += lanes) {
    Ints taps[Vectors];
    TERCEL_UNROLL
    for (int v = 0; v < Vectors; ++v) taps[v] = in_register(hn::LoadU(ints, weights + v * lanes * window.depth));
    const int64_t at = *offset;
    TERCEL_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      const int32_t* own = inputs[p];
      if constexpr (Vectors > 1) step_on(own, at);
      TERCEL_UNROLL
      for (int v = 0; v < Vectors; v += 2) {
        if constexpr (Vectors == 1) {
          sums[p][0] = multiply_add(hn::LoadU(ints, own + at), taps[0], sums[p][0]);
        } else {
          const Couple x = load_couple(own + v * lanes);
          sums[p][v] = multiply_add(x.first, taps[v], sums[p][v]);
          sums[p][v + 1] = multiply_add(x.second, taps[v + 1], sums[p][v + 1]);
        }
      }
    }
  }
  finish(sums, sink, pixel * sink.pixel_stride, channel, last);
}

// Covers as many pixels as it can with tiles of `Pixels`, and the rest with one smaller tile.
template <int Pixels>
void depthwise_tiles(const GroupedWindow& shared_window, const IntegerSink& shared_sink, int64_t pixel) {
  if constexpr (Pixels > 1) {
    if (shared_window.pixels - pixel < Pixels) return depthwise_tiles<Pixels - 1>(shared_window, shared_sink, pixel);
  }
  const GroupedWindow window = shared_window;  // copies, which the stores cannot alias
  const IntegerSink sink = shared_sink;
  int64_t done = 0;
  if constexpr (has_wide_tiles) {
    const bool is_sliding = slides(window);
    for (; done + 4 * lanes <= window.channels; done += 4 * lanes) {
      Ints first[4];
      TERCEL_UNROLL
      for (int v = 0; v < 4; ++v) first[v] = first_sum(sink, done + v * lanes, Whole());
      for (int64_t at = pixel; at + Pixels <= window.pixels; at += Pixels)
        is_sliding ? sliding_tile<Pixels>(window, sink, at, done, first)
                   : depthwise_tile<Pixels>(window, sink, at, done, first, Whole());
    }
  }
  for (; pixel + Pixels <= window.pixels; pixel += Pixels) {
    for_each_vector(window.channels - done, [&](int64_t channel, const auto& used) TERCEL_INLINE_LAMBDA {
      const Ints first[]{first_sum(sink, done + channel, used)};
      depthwise_tile<Pixels>(window, sink, pixel, done + channel, first, used);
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
  if constexpr (has_wide_tiles) {
    depthwise_tiles<4>(window, sink, 0);
  } else {
    window.pixels % 8 != 0 && window.pixels % 7 == 0 ? depthwise_tiles<7>(window, sink, 0)
                                                     : depthwise_tiles<8>(window, sink, 0);
  }
}

void interleave(Element element, const RowGroup& rows, int64_t count, int32_t* to) {
  with_image_element(element,
                     [&]<class T>(Type<T>) { interleave_rows<T>(rows.rows, count, reinterpret_cast<Term*>(to)); });
}

}  // namespace tercel::cpu::TERCEL_ISA

// The dot kernel, for any arithmetic. A `Math<Vectors>` is made once for a call, from the DotArgs and the sink, and
// has:
//   Input, Sum              an element of the input, and a vector of sums, or of weights for one offset
//   broadcast(input)        what one offset reads, in every lane
//   multiply_add(x, weights, sum)
//   start(sums, pixel), finish(sums, pixel)
#pragma once

#include "backends/cpu/kernels/simd.hpp"

namespace tercel::cpu::TERCEL_ISA {

// Each pixel takes a general register too, which is what limits narrow tiles.
constexpr int most_pixels(int vectors) { return static_cast<int>(least(8, (registers - 1 - vectors) / vectors)); }

// How far a call has come.
struct Cursor {
  const void* input;
  int64_t left_in_row;
  int64_t pixel;
  // The tiles share the prefetching of the next panel, so that it is spread over the whole of this one's work.
  const char* prefetch;
  int64_t prefetch_step;
};

template <class Input, int Pixels>
HWY_INLINE void next_pixels(const DotArgs& args, Cursor& cursor, const Input* (&inputs)[Pixels]) {
  const auto* input = static_cast<const Input*>(cursor.input);
  const int64_t stride = args.pixel_stride;
  if (HWY_LIKELY(cursor.left_in_row > Pixels)) {
    TERCEL_UNROLL
    for (int p = 0; p < Pixels; ++p, step_on(input, stride)) inputs[p] = input;
    cursor.left_in_row -= Pixels;
  } else {
    TERCEL_UNROLL
    for (int p = 0; p < Pixels; ++p, step_on(input, stride)) {
      inputs[p] = input;
      if (--cursor.left_in_row > 0) continue;
      cursor.left_in_row = args.width;
      input += args.row_skip;
    }
  }
  cursor.input = input;
}

template <class Math, int Pixels, int Vectors>
HWY_INLINE void multiply(const DotArgs& args, Cursor& cursor, typename Math::Sum (&sums)[Pixels][Vectors]) {
  using Sum = typename Math::Sum;
  const typename Math::Input* inputs[Pixels];
  next_pixels(args, cursor, inputs);
  const auto* weights = static_cast<const hn::TFromV<Sum>*>(args.weights);
  const char* prefetch = cursor.prefetch;
  const int64_t prefetch_step = cursor.prefetch_step;
  for (const int32_t *offset = args.offsets, *end = offset + args.depth; offset != end; ++offset) {
    Sum row[Vectors];
    TERCEL_UNROLL
    for (int v = 0; v < Vectors; ++v) row[v] = in_register(hn::LoadU(hn::DFromV<Sum>(), weights + v * lanes));
    if constexpr (Vectors > 1) {
      __builtin_prefetch(prefetch, 0, 2);
      prefetch += prefetch_step;
    }
    const int64_t at = *offset;
    TERCEL_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      const Sum x = Math::broadcast(inputs[p] + at);
      TERCEL_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[p][v] = Math::multiply_add(x, row[v], sums[p][v]);
    }
    weights += Vectors * lanes;
  }
  cursor.prefetch = prefetch;
}

template <class Math, int Pixels, int Vectors>
HWY_NOINLINE void dot_tiles(const DotArgs& args, const Math& math, int64_t tiles, Cursor& cursor) {
  for (; tiles > 0; --tiles, cursor.pixel += Pixels) {
    typename Math::Sum sums[Pixels][Vectors];
    math.start(sums, cursor.pixel);
    multiply<Math>(args, cursor, sums);
    math.finish(sums, cursor.pixel);
  }
}

template <int Vectors, int Pixels = most_pixels(Vectors), class Math>
HWY_INLINE void dot_tiles_of(int64_t pixels, const DotArgs& args, const Math& math, int64_t tiles, Cursor& cursor) {
  if (pixels == Pixels) return dot_tiles<Math, Pixels, Vectors>(args, math, tiles, cursor);
  if constexpr (Pixels > 1) dot_tiles_of<Vectors, Pixels - 1>(pixels, args, math, tiles, cursor);
}

// For a panel of `vectors`, which is at most `Vectors`. The pixels are dealt evenly to the fewest tiles, so that no
// tile is left too small to fill the pipes.
template <template <int> class Math, int Vectors, class SinkType>
HWY_INLINE void dot_panel(int64_t vectors, const DotArgs& args, const SinkType& sink) {
  if constexpr (Vectors > 1) {
    if (vectors < Vectors) return dot_panel<Math, Vectors - 1>(vectors, args, sink);
  }
  constexpr uint32_t row_bytes = Vectors * lanes * sizeof(float);
  const auto pixels = static_cast<uint32_t>(args.pixels);  // for the faster division
  const uint32_t tiles = (pixels + most_pixels(Vectors) - 1) / most_pixels(Vectors);
  Cursor cursor{args.input, args.left_in_row, 0, static_cast<const char*>(args.weights), 0};
  if (args.prefetch) {
    cursor.prefetch += args.depth * row_bytes;
    cursor.prefetch_step = least(64, (row_bytes + tiles - 1) / tiles);
  }
  const Math<Vectors> math(args, sink);
  const uint32_t larger = pixels % tiles;
  if (larger > 0) dot_tiles_of<Vectors>(pixels / tiles + 1, args, math, larger, cursor);
  dot_tiles_of<Vectors>(pixels / tiles, args, math, tiles - larger, cursor);
}

}  // namespace tercel::cpu::TERCEL_ISA

// The dot kernel, for any arithmetic. A `Math<Vectors>` is made once for a call, from the DotArgs and the sink, and
// has:
//   Input, Sum              an element of the input, and a vector of sums, or of weights for one offset
//   Weight, load(weights)   an element of the packed weights, and a vector of them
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

// The 32 bits at `input` in every lane, or the 64 in every pair of lanes.
template <class Sum, bool Paired>
HWY_INLINE Sum broadcast(const void* input) {
  using Bits = hwy::If<Paired, double, hn::TFromV<Sum>>;
  Bits bits = 0;
  __builtin_memcpy(&bits, input, sizeof bits);
  return hn::BitCast(hn::DFromV<Sum>(), hn::Set(hn::Repartition<Bits, hn::DFromV<Sum>>(), bits));
}

template <class Math, bool Paired, int Pixels, int Vectors>
HWY_INLINE void multiply(const DotArgs& args, Cursor& cursor, typename Math::Sum (&sums)[Pixels][Vectors]) {
  using Sum = typename Math::Sum;
  const typename Math::Input* inputs[Pixels];
  next_pixels(args, cursor, inputs);
  const auto* weights = static_cast<const typename Math::Weight*>(args.weights);
  const char* prefetch = cursor.prefetch;
  const int64_t prefetch_step = cursor.prefetch_step;
  const auto add_term = [&](int64_t at, Sum(&to)[Pixels][Vectors]) TERCEL_INLINE_LAMBDA {
    Sum row[Vectors];
    TERCEL_UNROLL
    for (int v = 0; v < Vectors; ++v) row[v] = in_register(Math::load(weights + v * lanes));
    if constexpr (Vectors > 1 && Pixels > 1) {
      __builtin_prefetch(prefetch, 0, 2);
      prefetch += prefetch_step;
    }
    if constexpr (Pixels == 1 && sizeof *weights == 2) {
      constexpr int64_t per_line = 64 / sizeof *weights;
      TERCEL_UNROLL
      for (int64_t i = 0; i < Vectors * lanes; i += per_line) __builtin_prefetch(weights + 64 * per_line + i, 0, 2);
    }
    TERCEL_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      const Sum x = broadcast<Sum, Paired>(inputs[p] + at);
      TERCEL_UNROLL
      for (int v = 0; v < Vectors; ++v) to[p][v] = Math::multiply_add(x, row[v], to[p][v]);
    }
    weights += Vectors * lanes;
  };
  const int32_t* offset = args.offsets;
  const int32_t* const end = offset + args.depth;
  // A small tile would wait for its own sums, so its terms take turns on several sets of them.
  constexpr int sets = Pixels * Vectors <= 2 ? 4 : Pixels * Vectors <= 4 ? 2 : 1;
  if constexpr (sets > 1) {
    Sum others[sets - 1][Pixels][Vectors];
    constexpr int count = Pixels * Vectors;
    TERCEL_UNROLL
    for (int i = 0; i < (sets - 1) * count; ++i)
      others[i / count][i % count / Vectors][i % Vectors] = hn::Zero(hn::DFromV<Sum>());
    for (; end - offset >= sets; offset += sets) {
      TERCEL_UNROLL
      for (int set = 0; set < sets; ++set) add_term(offset[set], set == 0 ? sums : others[set - 1]);
    }
    TERCEL_UNROLL
    for (int i = 0; i < (sets - 1) * count; ++i) {
      sums[i % count / Vectors][i % Vectors] += others[i / count][i % count / Vectors][i % Vectors];
    }
  }
  for (; offset != end; ++offset) add_term(*offset, sums);
  cursor.prefetch = prefetch;
}

constexpr int vectors_out(bool paired, int vectors) { return paired ? (vectors + 1) / 2 : vectors; }

template <class Math, bool Paired, int Pixels, int Vectors>
HWY_NOINLINE void dot_tiles(const DotArgs& args, const Math& math, int64_t tiles, Cursor& cursor) {
  using Sum = typename Math::Sum;
  constexpr int outputs = vectors_out(Paired, Vectors);
  for (; tiles > 0; --tiles, cursor.pixel += Pixels) {
    Sum sums[Pixels][outputs];
    if constexpr (Paired) {
      const hn::DFromV<Sum> d;
      Sum pairs[Pixels][Vectors];
      TERCEL_UNROLL
      for (int i = 0; i < Pixels * Vectors; ++i) pairs[i / Vectors][i % Vectors] = hn::Zero(d);
      multiply<Math, true>(args, cursor, pairs);
      math.start(sums, cursor.pixel);
      TERCEL_UNROLL
      for (int i = 0; i < Pixels * outputs; ++i) {
        const Sum low = pairs[i / outputs][2 * (i % outputs)];
        const Sum high = pairs[i / outputs][least(2 * (i % outputs) + 1, Vectors - 1)];
        sums[i / outputs][i % outputs] += hn::ConcatEven(d, high, low) + hn::ConcatOdd(d, high, low);
      }
    } else {
      math.start(sums, cursor.pixel);
      multiply<Math, false>(args, cursor, sums);
    }
    math.finish(sums, cursor.pixel);
  }
}

template <bool Paired, int Vectors, int Pixels = most_pixels(Vectors), class Math>
HWY_INLINE void dot_tiles_of(int64_t pixels, const DotArgs& args, const Math& math, int64_t tiles, Cursor& cursor) {
  if (pixels == Pixels) return dot_tiles<Math, Paired, Pixels, Vectors>(args, math, tiles, cursor);
  if constexpr (Pixels > 1) dot_tiles_of<Paired, Vectors, Pixels - 1>(pixels, args, math, tiles, cursor);
}

// For a panel of `vectors`, which is at most `Vectors`. The pixels are dealt evenly to the fewest tiles, so that no
// tile is left too small to fill the pipes.
template <template <int> class Math, bool Paired, int Vectors, class SinkType>
HWY_INLINE void dot_panel(int64_t vectors, const DotArgs& args, const SinkType& sink) {
  if constexpr (Vectors > 1) {
    if (vectors < Vectors) return dot_panel<Math, Paired, Vectors - 1>(vectors, args, sink);
  }
  constexpr uint32_t row_bytes = Vectors * lanes * sizeof(typename Math<1>::Weight);
  const auto pixels = static_cast<uint32_t>(args.pixels);  // for the faster division
  const uint32_t tiles = (pixels + most_pixels(Vectors) - 1) / most_pixels(Vectors);
  Cursor cursor{args.input, args.left_in_row, 0, static_cast<const char*>(args.weights), 0};
  const Math<vectors_out(Paired, Vectors)> math(args, sink);
  if (pixels == 1) return dot_tiles_of<Paired, Vectors, 1>(1, args, math, 1, cursor);
  if (args.prefetch) {
    cursor.prefetch += args.depth * row_bytes;
    cursor.prefetch_step = least(64, (row_bytes + tiles - 1) / tiles);
  }
  const uint32_t larger = pixels % tiles;
  if (larger > 0) dot_tiles_of<Paired, Vectors>(pixels / tiles + 1, args, math, larger, cursor);
  dot_tiles_of<Paired, Vectors>(pixels / tiles, args, math, tiles - larger, cursor);
}

template <template <int> class Math, class SinkType>
HWY_INLINE void dot_with(const DotArgs& args, const SinkType& sink) {
  if constexpr (has_pairs) {
    if (args.paired) return dot_panel<Math, true, 3>(vectors_in(2 * args.channels), args, sink);
  }
  dot_panel<Math, false, panel_vectors>(vectors_in(args.channels), args, sink);
}

}  // namespace tercel::cpu::TERCEL_ISA

// The dot kernel, for any arithmetic. A `Math<Vectors>` is made once for a call, from the DotArgs and the sink, and
// has:
//   Input, Sum              an element of the input, and a vector of sums, or of weights for one offset
//   Weight, load(weights)   an element of the packed weights, and a vector of them
//   reading                 and for Reading::lanes multiply_lane<Lane>(x, weights, sum), or else multiply_add
//   Partial, widened        optionally, a narrower vector for short stretches of a sum, and either half of it as a Sum
//   start(sums, pixel), finish(sums, pixel)
#pragma once

#include "backends/cpu/kernels/dot_loops.hpp"

namespace tercel::cpu::TERCEL_ISA {

// Each pixel takes a general register too, which is what limits narrow tiles.
template <class Math>
constexpr int most_pixels(int vectors) {
  if (has_partial_sums<Math>) return least(8, (registers - 3) / (vectors + (vectors + 1) / 2 + 1));
  if (Math::reading == Reading::factored) return least(8, (registers - 4 - 2 * vectors) / vectors);
  // Weights that are widened or reordered as they are loaded take more registers.
  const bool is_plain = sizeof(typename Math::Weight) == 4 && sizeof(typename Math::Input) != 2;
  if (Math::reading == Reading::lanes) return least(8, (registers - (is_plain ? 2 : 4)) / (vectors + 1));
  return least(8, (registers - 1 - vectors) / vectors);
}

// Tiles have a multiple of this many pixels, or a single one.
template <class Math>
inline constexpr int pixel_granule = Math::reading == Reading::squares ? 2 : 1;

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
      if constexpr (Math::reading == Reading::lanes) {
        multiply_lanes<Math>(args, cursor, sums);
      } else if constexpr (Math::reading == Reading::squares) {
        multiply_squares<Math>(args, cursor, sums);
      } else if constexpr (Math::reading == Reading::factored) {
        multiply_factors(args, cursor, sums);
      } else {
        multiply<Math, false>(args, cursor, sums);
      }
    }
    math.finish(sums, cursor.pixel);
  }
}

template <bool Paired, int Vectors, int Pixels, class Math>
HWY_INLINE void dot_tiles_of(int64_t pixels, const DotArgs& args, const Math& math, int64_t tiles, Cursor& cursor) {
  if (pixels == Pixels) return dot_tiles<Math, Paired, Pixels, Vectors>(args, math, tiles, cursor);
  constexpr int fewer = Pixels - pixel_granule<Math>;
  if constexpr (fewer > 0) dot_tiles_of<Paired, Vectors, fewer>(pixels, args, math, tiles, cursor);
}

// For a panel of `vectors`, which is at most `Vectors`. The pixels are dealt evenly to the fewest tiles, so that no
// tile is left too small to fill the pipes.
template <template <int> class Math, bool Paired, int Vectors, class SinkType>
HWY_INLINE void dot_panel(int64_t vectors, const DotArgs& args, const SinkType& sink) {
  if constexpr (Vectors > 1) {
    if (vectors < Vectors) return dot_panel<Math, Paired, Vectors - 1>(vectors, args, sink);
  }
  constexpr uint32_t row_bytes = Vectors * lanes * sizeof(typename Math<1>::Weight);
  constexpr int granule = pixel_granule<Math<1>>;
  constexpr int largest = most_pixels<Math<1>>(Vectors);
  const uint32_t units = static_cast<uint32_t>(args.pixels) / granule;  // 32 bits for the faster division
  const uint32_t tiles = (units + largest / granule - 1) / (largest / granule);
  Cursor cursor{args.input, args.left_in_row, 0, static_cast<const char*>(args.weights), 0};
  const Math<vectors_out(Paired, Vectors)> math(args, sink);
  if (args.pixels == 1) return dot_tiles_of<Paired, Vectors, 1>(1, args, math, 1, cursor);
  if (args.prefetch) {
    cursor.prefetch += args.depth * row_bytes * (Math<1>::reading == Reading::factored ? 3 : granule);
    cursor.prefetch_step = least(64, (row_bytes + tiles - 1) / tiles);
  }
  const uint32_t larger = units % tiles;
  if (larger > 0) dot_tiles_of<Paired, Vectors, largest>((units / tiles + 1) * granule, args, math, larger, cursor);
  dot_tiles_of<Paired, Vectors, largest>(units / tiles * granule, args, math, tiles - larger, cursor);
  if (args.pixels % granule != 0) dot_tiles_of<Paired, Vectors, 1>(1, args, math, 1, cursor);
}

template <template <int> class Math, class SinkType>
HWY_INLINE void dot_with(const DotArgs& args, const SinkType& sink) {
  if constexpr (has_pairs) {
    if (args.paired) return dot_panel<Math, true, 3>(vectors_in(2 * args.channels), args, sink);
  }
  dot_panel<Math, false, panel_vectors>(vectors_in(args.channels), args, sink);
}

}  // namespace tercel::cpu::TERCEL_ISA

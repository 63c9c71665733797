#include "backends/cpu/kernels/entries.hpp"
#include "backends/cpu/kernels/sink.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

// Each pixel takes a general register too, which is what limits narrow tiles.
constexpr int most_pixels(int vectors) { return static_cast<int>(least(8, (registers - 1 - vectors) / vectors)); }

// How far a call has come.
struct Cursor {
  const float* input;
  int64_t left_in_row;
  int64_t pixel;
  // The tiles share the prefetching of the next panel, so that it is spread over the whole of this one's work.
  const char* prefetch;
  int64_t prefetch_step;
};

template <int Pixels>
HWY_INLINE void next_pixels(const DotArgs& args, Cursor& cursor, const float* (&inputs)[Pixels]) {
  const float* input = cursor.input;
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

template <bool Paired>
HWY_INLINE Vec broadcast(const float* input) {
  if constexpr (!Paired) return splat(*input);
  double pair = 0;
  __builtin_memcpy(&pair, input, sizeof pair);
  return hn::BitCast(floats, hn::Set(hn::Repartition<double, decltype(floats)>(), pair));
}

template <bool Paired, int Pixels, int Vectors>
HWY_INLINE void multiply(const DotArgs& args, Cursor& cursor, Vec (&sums)[Pixels][Vectors]) {
  const float* inputs[Pixels];
  next_pixels(args, cursor, inputs);
  const float* weights = args.weights;
  const char* prefetch = cursor.prefetch;
  const int64_t prefetch_step = cursor.prefetch_step;
  for (const int32_t *offset = args.offsets, *end = offset + args.depth; offset != end; ++offset) {
    Vec row[Vectors];
    TERCEL_UNROLL
    for (int v = 0; v < Vectors; ++v) row[v] = in_register(Whole::load(weights + v * lanes));
    if constexpr (Vectors > 1) {
      __builtin_prefetch(prefetch, 0, 2);
      prefetch += prefetch_step;
    }
    const int64_t at = *offset;
    TERCEL_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      const Vec x = broadcast<Paired>(inputs[p] + at);
      TERCEL_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[p][v] = hn::MulAdd(x, row[v], sums[p][v]);
    }
    weights += Vectors * lanes;
  }
  cursor.prefetch = prefetch;
}

template <bool Paired, int Pixels, int Vectors>
HWY_NOINLINE void dot_tiles(const DotArgs& args, int64_t tiles, Cursor& cursor) {
  constexpr int outputs = Paired ? (Vectors + 1) / 2 : Vectors;
  const Part last(args.channels - (outputs - 1) * lanes);
  // What the sums begin with: the bias, which in a pair goes to the first.
  alignas(64) float start[(Vectors + 1) * lanes];
  for (int v = 0; v < outputs; ++v) {
    const Vec bias = v + 1 < outputs ? load_bias(args.sink, v * lanes, Whole()) : load_bias(args.sink, v * lanes, last);
    Paired ? hn::StoreInterleaved2(bias, zero(), floats, start + 2 * v * lanes) : Whole::store(bias, start + v * lanes);
  }
  for (; tiles > 0; --tiles, cursor.pixel += Pixels) {
    Vec sums[Pixels][Vectors];
    TERCEL_UNROLL
    for (int i = 0; i < Pixels * Vectors; ++i)
      sums[i / Vectors][i % Vectors] = Whole::load(start + i % Vectors * lanes);
    multiply<Paired>(args, cursor, sums);

    Vec results[Pixels][outputs];
    TERCEL_UNROLL
    for (int i = 0; i < Pixels * outputs; ++i) {
      const int p = i / outputs;
      const int v = i % outputs;
      if constexpr (Paired) {
        const Vec low = sums[p][2 * v];
        const Vec high = sums[p][least(2 * v + 1, Vectors - 1)];
        results[p][v] = hn::ConcatEven(floats, high, low) + hn::ConcatOdd(floats, high, low);
      } else {
        results[p][v] = sums[p][v];
      }
    }
    const Target target = target_at(args.sink, cursor.pixel, 0);
    if (lanes < 16 && args.channels == outputs * lanes) {
      finish(results, args.sink, target, Whole());
    } else {
      finish(results, args.sink, target, last);
    }
  }
}

template <bool Paired, int Vectors, int Pixels = most_pixels(Vectors)>
HWY_INLINE void dot_tiles_of(int64_t pixels, const DotArgs& args, int64_t tiles, Cursor& cursor) {
  if (pixels == Pixels) return dot_tiles<Paired, Pixels, Vectors>(args, tiles, cursor);
  if constexpr (Pixels > 1) dot_tiles_of<Paired, Vectors, Pixels - 1>(pixels, args, tiles, cursor);
}

// The pixels are dealt evenly to the fewest tiles, so that no tile is left too small to fill the pipes.
template <bool Paired, int Vectors>
HWY_INLINE void dot_panel(const DotArgs& args) {
  if constexpr (Vectors > 1) {
    if (args.channels * (Paired ? 2 : 1) <= (Vectors - 1) * lanes) return dot_panel<Paired, Vectors - 1>(args);
  }
  constexpr uint32_t row_bytes = Vectors * lanes * sizeof(float);
  const auto pixels = static_cast<uint32_t>(args.pixels);  // for the faster division
  const uint32_t tiles = (pixels + most_pixels(Vectors) - 1) / most_pixels(Vectors);
  Cursor cursor{args.input, args.left_in_row, 0, reinterpret_cast<const char*>(args.weights), 0};
  if (args.prefetch) {
    cursor.prefetch += args.depth * row_bytes;
    cursor.prefetch_step = least(64, (row_bytes + tiles - 1) / tiles);
  }
  const uint32_t larger = pixels % tiles;
  if (larger > 0) dot_tiles_of<Paired, Vectors>(pixels / tiles + 1, args, larger, cursor);
  dot_tiles_of<Paired, Vectors>(pixels / tiles, args, tiles - larger, cursor);
}

}  // namespace

void dot(const DotArgs& args) {
  if constexpr (has_pairs) {
    if (args.paired) return dot_panel<has_pairs, 3>(args);
  }
  dot_panel<false, panel_vectors>(args);
}

}  // namespace tercel::cpu::TERCEL_ISA

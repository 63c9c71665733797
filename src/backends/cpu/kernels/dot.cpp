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

template <int Pixels, int Vectors>
HWY_NOINLINE void dot_tiles(const DotArgs& args, int64_t tiles, Cursor& cursor) {
  const Part last(args.channels - (Vectors - 1) * lanes);
  alignas(64) float bias[Vectors * lanes];
  for (int v = 0; v < Vectors; ++v) {
    Whole::store(v + 1 < Vectors ? load_bias(args.sink, v * lanes, Whole()) : load_bias(args.sink, v * lanes, last),
                 bias + v * lanes);
  }
  for (; tiles > 0; --tiles, cursor.pixel += Pixels) {
    const float* inputs[Pixels];
    next_pixels(args, cursor, inputs);
    Vec sums[Pixels][Vectors];
    TERCEL_UNROLL
    for (int i = 0; i < Pixels * Vectors; ++i) sums[i / Vectors][i % Vectors] = Whole::load(bias + i % Vectors * lanes);

    const float* weights = args.weights;
    const char* prefetch = cursor.prefetch;
    const int64_t prefetch_step = cursor.prefetch_step;
    for (const int32_t *offset = args.offsets, *end = offset + args.depth; offset != end; ++offset) {
      Vec row[Vectors];
      TERCEL_UNROLL
      for (int v = 0; v < Vectors; ++v) row[v] = Whole::load(weights + v * lanes);
      if constexpr (Vectors > 1) {
        __builtin_prefetch(prefetch, 0, 2);
        prefetch += prefetch_step;
      }
      const int64_t at = *offset;
      TERCEL_UNROLL
      for (int p = 0; p < Pixels; ++p) {
        const Vec x = splat(inputs[p][at]);
        TERCEL_UNROLL
        for (int v = 0; v < Vectors; ++v) sums[p][v] = hn::MulAdd(x, row[v], sums[p][v]);
      }
      weights += Vectors * lanes;
    }
    cursor.prefetch = prefetch;

    const Target target = target_at(args.sink, cursor.pixel, 0);
    if (lanes < 16 && args.channels == Vectors * lanes) {
      finish(sums, args.sink, target, Whole());
    } else {
      finish(sums, args.sink, target, last);
    }
  }
}

template <int Vectors, int Pixels = most_pixels(Vectors)>
HWY_INLINE void dot_tiles_of(int64_t pixels, const DotArgs& args, int64_t tiles, Cursor& cursor) {
  if (pixels == Pixels) return dot_tiles<Pixels, Vectors>(args, tiles, cursor);
  if constexpr (Pixels > 1) dot_tiles_of<Vectors, Pixels - 1>(pixels, args, tiles, cursor);
}

// The pixels are dealt evenly to the fewest tiles, so that no tile is left too small to fill the pipes.
template <int Vectors = panel_vectors>
HWY_INLINE void dot_panel(const DotArgs& args) {
  if constexpr (Vectors > 1) {
    if (args.channels <= (Vectors - 1) * lanes) return dot_panel<Vectors - 1>(args);
  }
  constexpr int64_t row_bytes = Vectors * lanes * sizeof(float);
  const int64_t tiles = (args.pixels + most_pixels(Vectors) - 1) / most_pixels(Vectors);
  const char* panel = reinterpret_cast<const char*>(args.weights);
  Cursor cursor{args.input, args.left_in_row, 0, panel, 0};
  if (args.prefetch) {
    cursor.prefetch += args.depth * row_bytes;
    cursor.prefetch_step = least(64, (row_bytes + tiles - 1) / tiles);
  }
  const int64_t larger = args.pixels % tiles;
  if (larger > 0) dot_tiles_of<Vectors>(args.pixels / tiles + 1, args, larger, cursor);
  dot_tiles_of<Vectors>(args.pixels / tiles, args, tiles - larger, cursor);
}

}  // namespace

void dot(const DotArgs& args) { dot_panel(args); }

}  // namespace tercel::cpu::TERCEL_ISA

// The input and output transforms of F(Size, 3), on the points 0, 1, -1, then 2, -2, then 1/2, -1/2, and infinity.
// Along a line, all eight points serve F(6, 3), F(4, 5) and F(2, 7).
// Each pair of points gives the sum and the difference of an even and an odd part.
#include "backends/cpu/kernels/winograd.hpp"

#include "backends/cpu/kernels/entries.hpp"
#include "backends/cpu/kernels/sink.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

// a + b * factor
HWY_INLINE Vec plus(Vec a, Vec b, float factor) { return hn::MulAdd(b, splat(factor), a); }

template <int Size>
HWY_INLINE void transform_input(Vec (&d)[Size + 2]) {
  const auto pair = [&](int at, Vec even, Vec odd, float factor) TERCEL_INLINE_LAMBDA {
    d[at] = factor == 1 ? even + odd : plus(even, odd, factor);
    d[at + 1] = factor == 1 ? even - odd : hn::NegMulAdd(odd, splat(factor), even);
  };
  if constexpr (Size == 2) {
    d[0] = d[0] - d[2];
    d[3] = d[3] - d[1];
    pair(1, d[2], d[1], 1);
  } else if constexpr (Size == 4) {
    const Vec even = d[4] - d[2];
    const Vec odd = d[3] - d[1];
    d[0] = plus(even, d[0] - d[2], 4);
    d[5] = plus(d[5] - d[3], odd, -4);
    pair(1, plus(d[4], d[2], -4), plus(d[3], d[1], -4), 1);
    pair(3, even, odd, 2);
  } else {
    const Vec even[]{plus(d[2] + d[6], d[4], -4.25F), plus(plus(d[6], d[2], 0.25F), d[4], -1.25F),
                     plus(plus(d[6], d[2], 4), d[4], -5)};
    const Vec odd[]{plus(d[1] + d[5], d[3], -4.25F), plus(plus(d[5], d[1], 0.25F), d[3], -1.25F),
                    plus(plus(d[5], d[1], 4), d[3], -5)};
    d[0] = plus(d[0] - d[6], d[4] - d[2], 5.25F);
    d[7] = plus(d[7] - d[1], d[3] - d[5], 5.25F);
    pair(1, even[0], odd[0], 1);
    pair(3, even[1], odd[1], 2);
    pair(5, even[2], odd[2], 0.5F);
  }
}

// Output i is the sum of m[point] * point^i, and infinity adds to the last alone.
template <int Span, int Size>
HWY_INLINE void transform_output(const Vec (&m)[Span], Vec (&out)[Size][1]) {
  TERCEL_UNROLL
  for (int pair = 0; pair < Span / 2 - 1; ++pair) {
    const Vec parts[]{m[2 * pair + 1] + m[2 * pair + 2], m[2 * pair + 1] - m[2 * pair + 2]};
    float power = 1;
    TERCEL_UNROLL
    for (int i = 0; i < Size; ++i, power *= pair == 1 ? 2 : 0.5F) {
      out[i][0] = pair == 0 ? parts[i % 2] : i == 0 ? out[i][0] + parts[0] : plus(out[i][0], parts[i % 2], power);
    }
  }
  out[0][0] = out[0][0] + m[0];
  out[Size - 1][0] = out[Size - 1][0] + m[Span - 1];
}

template <int Size>
void input_tiles(const WinogradTiles& tiles, const Source& input, int64_t top, int64_t left, const float* zeros) {
  constexpr int span = Size + 2;
  const int64_t next_tile = Size * input.pixel_stride;
  const int64_t position_stride = tiles.position_stride;
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    const Corner corner = corner_of<Size>(tiles, tile);
    const float* pixels[span][span];
    locate_pixels(input, top + corner.y, left + corner.x, zeros, pixels);
    for_each_vector(tiles.channels, [&](int64_t channel, const auto& used) TERCEL_INLINE_LAMBDA {
      Vec half[span][span];
      for (int i = 0; i < span; ++i) {
        Vec line[span];
        TERCEL_UNROLL
        for (int j = 0; j < span; ++j) {
          line[j] = used.load(pixels[i][j] + channel);
          if (j >= 2) __builtin_prefetch(pixels[i][j] + channel + next_tile, 0, 2);
        }
        transform_input<Size>(line);
        TERCEL_UNROLL
        for (int j = 0; j < span; ++j) half[j][i] = line[j];
      }
      float* position = tiles.transformed + tile * tiles.tile_stride + channel;
      for (int j = 0; j < span; ++j) {
        Vec line[span];
        TERCEL_UNROLL
        for (int i = 0; i < span; ++i) line[i] = half[j][i];
        transform_input<Size>(line);
        TERCEL_UNROLL
        for (int i = 0; i < span; ++i, step_on(position, position_stride)) Whole::store(line[i], position);
      }
    });
  }
}

template <int Size>
void output_tiles(const WinogradTiles& tiles, int64_t rows, int64_t columns, const RowSink& shared_sink) {
  constexpr int span = Size + 2;
  const RowSink sink = shared_sink;  // a copy, which the stores cannot alias
  const int64_t position_stride = tiles.position_stride;
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    const Corner corner = corner_of<Size>(tiles, tile);
    for_each_vector(tiles.channels, [&](int64_t channel, const auto& used) TERCEL_INLINE_LAMBDA {
      const float* position = tiles.transformed + tile * tiles.tile_stride + channel;
      Vec half[Size][span];
      Vec line[span];
      Vec out[Size][1];
      for (int j = 0; j < span; ++j) {
        TERCEL_UNROLL
        for (int i = 0; i < span; ++i, step_on(position, position_stride)) line[i] = Whole::load(position);
        transform_output(line, out);
        TERCEL_UNROLL
        for (int i = 0; i < Size; ++i) half[i][j] = out[i][0];
      }
      const Vec bias = load_bias(sink, channel, used);
      for (int i = 0; i < least(Size, rows - corner.y); ++i) {
        TERCEL_UNROLL
        for (int j = 0; j < span; ++j) line[j] = half[i][j];
        line[1] = line[1] + bias;  // the point 1 adds to every output
        transform_output(line, out);
        finish(out, sink, target_at(sink, corner.y + i, corner.x, channel), used, columns - corner.x);
      }
    });
  }
}

constexpr int line_span = 8;

// The first output of a tile along a line.
HWY_INLINE int64_t line_start(const WinogradTiles& tiles, int64_t tile) {
  const Corner corner = corner_of<1>(tiles, tile);
  return corner.y * tiles.size * tiles.per_row + corner.x;
}

template <int Size>
void line_output_tiles(WinogradTiles tiles, int64_t pixels, RowSink sink) {
  // A tile's outputs lie down the rows, which `finish` takes for pixels.
  Sink down = sink;
  down.pixel_stride = sink.row_stride;
  down.residual_stride = sink.residual_row_stride;
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    const Corner corner = corner_of<1>(tiles, tile);
    const int64_t start = line_start(tiles, tile);
    int64_t count = Size;
    while (count > 0 && start + (count - 1) * tiles.per_row >= pixels) --count;
    for_each_vector(tiles.channels, [&](int64_t channel, const auto& used) TERCEL_INLINE_LAMBDA {
      const float* position = tiles.transformed + tile * tiles.tile_stride + channel;
      Vec line[line_span];
      Vec out[Size][1];
      TERCEL_UNROLL
      for (int i = 0; i < line_span; ++i, step_on(position, tiles.position_stride)) line[i] = Whole::load(position);
      line[1] = line[1] + load_bias(sink, channel, used);
      transform_output(line, out);
      finish(out, down, target_at(sink, corner.y * Size, corner.x, channel), used, count);
    });
  }
}

}  // namespace

void line_input(const WinogradTiles& shared_tiles, const Source& input, int64_t top, const float* zeros) {
  const WinogradTiles tiles = shared_tiles;  // a copy, which the stores cannot alias
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    const float* pixels[line_span];
    int64_t row = top + line_start(tiles, tile);
    TERCEL_UNROLL
    for (int i = 0; i < line_span; ++i, row += tiles.per_row) {
      pixels[i] = row >= 0 && row < input.height ? input.data + row * input.row_stride : zeros;
    }
    for_each_vector(tiles.channels, [&](int64_t channel, const auto& used) TERCEL_INLINE_LAMBDA {
      Vec line[line_span];
      TERCEL_UNROLL
      for (int i = 0; i < line_span; ++i) line[i] = used.load(pixels[i] + channel);
      transform_input<line_span - 2>(line);
      float* position = tiles.transformed + tile * tiles.tile_stride + channel;
      TERCEL_UNROLL
      for (int i = 0; i < line_span; ++i, step_on(position, tiles.position_stride)) Whole::store(line[i], position);
    });
  }
}

void line_output(const WinogradTiles& tiles, int64_t pixels, const RowSink& sink) {
  (tiles.size == 2   ? line_output_tiles<2>
   : tiles.size == 4 ? line_output_tiles<4>
                     : line_output_tiles<6>)(tiles, pixels, sink);
}

void winograd_input(const WinogradTiles& tiles, const Source& input, int64_t top, int64_t left, const float* zeros) {
  (tiles.size == 2   ? input_tiles<2>
   : tiles.size == 4 ? input_tiles<4>
                     : input_tiles<6>)(tiles, input, top, left, zeros);
}

void winograd_output(const WinogradTiles& tiles, int64_t rows, int64_t columns, const RowSink& sink) {
  (tiles.size == 2 ? output_tiles<2> : tiles.size == 4 ? output_tiles<4> : output_tiles<6>)(tiles, rows, columns, sink);
}

}  // namespace tercel::cpu::TERCEL_ISA

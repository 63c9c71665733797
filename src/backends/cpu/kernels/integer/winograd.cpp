// The transforms of F(2, 3) and F(4, 3), on words going in and on wrapping sums coming out.
#include "backends/cpu/kernels/winograd.hpp"

#include "backends/cpu/kernels/integer/arithmetic.hpp"
#include "backends/cpu/kernels/integer/sink.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

template <int Size>
HWY_INLINE void transform_input(Terms (&d)[Size + 2]) {
  if constexpr (Size == 2) {
    const Terms sum = d[1] + d[2];
    d[0] -= d[2];
    d[3] -= d[1];
    d[2] -= d[1];
    d[1] = sum;
  } else {
    const Terms even = d[4] - d[2];
    const Terms odd = d[3] - d[1];
    const Terms near_even = d[4] - hn::ShiftLeft<2>(d[2]);
    const Terms near_odd = d[3] - hn::ShiftLeft<2>(d[1]);
    d[0] = hn::ShiftLeft<2>(d[0] - d[2]) + even;
    d[5] = d[5] - d[3] - hn::ShiftLeft<2>(odd);
    d[1] = near_even + near_odd;
    d[2] = near_even - near_odd;
    d[3] = even + (odd + odd);
    d[4] = even - (odd + odd);
  }
}

template <int Size>
HWY_INLINE void transform_output(const Ints (&m)[Size + 2], Ints (&out)[Size][1]) {
  const Ints even = m[1] + m[2];
  const Ints odd = m[1] - m[2];
  if constexpr (Size == 2) {
    out[0][0] = m[0] + even;
    out[1][0] = odd + m[3];
  } else {
    const Ints far_even = m[3] + m[4];
    const Ints far_odd = (m[3] - m[4]) + (m[3] - m[4]);
    out[0][0] = m[0] + even + far_even;
    out[1][0] = odd + far_odd;
    out[2][0] = even + hn::ShiftLeft<2>(far_even);
    out[3][0] = odd + hn::ShiftLeft<2>(far_odd + m[5]);
  }
}

// Divides by 4, or by 576 = 9 * 64. A multiple of 9 that has wrapped is still divided by the inverse of 9 modulo 2^32.
template <int Size>
HWY_INLINE Ints unscaled(Ints sums) {
  constexpr int32_t ninth = 0x38E38E39;
  return Size == 2 ? hn::ShiftRight<2>(sums) : hn::ShiftRight<6>(sums * hn::Set(ints, ninth));
}

template <int Size, class T>
void input_tiles(WinogradTiles tiles, Source input, int64_t top, int64_t left, const T* zeros) {
  constexpr int span = Size + 2;
  // At position (1, 1). Everywhere else the zero point cancels.
  const Terms transformed_zero = hn::Set(terms, (Size == 2 ? 4 : 36) * *zeros);
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    const Corner corner = corner_of<Size>(tiles, tile);
    const T* pixels[span][span];
    locate_pixels(input, top + corner.y, left + corner.x, zeros, pixels);
    const auto transform = [&](int64_t channel, int64_t count) TERCEL_INLINE_LAMBDA {
      Terms half[span][span];
      Terms line[span];
      TERCEL_UNROLL
      for (int i = 0; i < span; ++i) {
        TERCEL_UNROLL
        for (int j = 0; j < span; ++j) line[j] = load_terms(pixels[i][j] + channel, count);
        transform_input<Size>(line);
        TERCEL_UNROLL
        for (int j = 0; j < span; ++j) half[j][i] = line[j];
      }
      float* position = tiles.transformed + tile * tiles.tile_stride + channel / group;
      TERCEL_UNROLL
      for (int j = 0; j < span; ++j) {
        transform_input<Size>(half[j]);
        if (j == 1) half[1][1] -= transformed_zero;
        TERCEL_UNROLL
        for (int i = 0; i < span; ++i, step_on(position, tiles.position_stride))
          hn::StoreU(half[j][i], terms, reinterpret_cast<Term*>(position));
      }
    };
    int64_t channel = 0;
    for (; channel + term_lanes <= tiles.channels; channel += term_lanes) transform(channel, term_lanes);
    if (channel < tiles.channels) transform(channel, tiles.channels - channel);
  }
}

// The arguments are copies, which the stores cannot alias.
template <int Size>
void output_tiles(WinogradTiles tiles, int64_t rows, int64_t columns, int64_t row_stride, IntegerSink sink) {
  constexpr int span = Size + 2;
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    const Corner corner = corner_of<Size>(tiles, tile);
    for_each_vector(tiles.channels, [&](int64_t channel, const auto& used) TERCEL_INLINE_LAMBDA {
      const auto* position = reinterpret_cast<const int32_t*>(tiles.transformed) + tile * tiles.tile_stride + channel;
      Ints half[Size][span];
      Ints out[Size][1];
      TERCEL_UNROLL
      for (int j = 0; j < span; ++j) {
        Ints line[span];
        TERCEL_UNROLL
        for (int i = 0; i < span; ++i, step_on(position, tiles.position_stride)) line[i] = hn::LoadU(ints, position);
        transform_output<Size>(line, out);
        TERCEL_UNROLL
        for (int i = 0; i < Size; ++i) half[i][j] = out[i][0];
      }
      const Ints bias = first_sum(sink, channel, used);
      for (int i = 0; i < least(Size, rows - corner.y); ++i) {
        transform_output<Size>(half[i], out);
        TERCEL_UNROLL
        for (int j = 0; j < Size; ++j) out[j][0] = unscaled<Size>(out[j][0]) + bias;
        const int64_t offset = (corner.y + i) * row_stride + corner.x * sink.pixel_stride;
        if (corner.x + Size <= columns) {
          finish(out, sink, offset, channel, used);
          continue;
        }
        TERCEL_UNROLL
        for (int j = 0; j + 1 < Size; ++j) {
          const Ints one[1][1]{{out[j][0]}};
          if (corner.x + j < columns) finish(one, sink, offset + j * sink.pixel_stride, channel, used);
        }
      }
    });
  }
}

}  // namespace

void integer_winograd_input(Element element, const WinogradTiles& tiles, const Source& input, int64_t top, int64_t left,
                            const void* zeros) {
  const auto transform = [&]<class T>(Type<T>) {
    (tiles.size == 2 ? input_tiles<2, T> : input_tiles<4, T>)(tiles, input, top, left, static_cast<const T*>(zeros));
  };
  element == Element::uint8 ? transform(Type<uint8_t>()) : transform(Type<int8_t>());
}

void integer_winograd_output(const WinogradTiles& tiles, int64_t rows, int64_t columns, int64_t row_stride,
                             const IntegerSink& sink) {
  (tiles.size == 2 ? output_tiles<2> : output_tiles<4>)(tiles, rows, columns, row_stride, sink);
}

}  // namespace tercel::cpu::TERCEL_ISA

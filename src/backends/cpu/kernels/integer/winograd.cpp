// The transforms of F(2, 3), on words going in and on wrapping sums coming out.
#include "backends/cpu/kernels/winograd.hpp"

#include "backends/cpu/kernels/integer/arithmetic.hpp"
#include "backends/cpu/kernels/integer/sink.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

HWY_INLINE void transform_input(Terms& a, Terms& b, Terms& c, Terms& d) {
  const Terms sum = b + c;
  a -= c;
  d -= b;
  c -= b;
  b = sum;
}

template <class T>
void input_tiles(WinogradTiles tiles, Source input, int64_t top, int64_t left, const T* zeros) {
  const Terms four_zeros = hn::Set(terms, 4 * *zeros);
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    const Corner corner = corner_of<2>(tiles, tile);
    const T* pixels[4][4];
    locate_pixels(input, top + corner.y, left + corner.x, zeros, pixels);
    const auto transform = [&](int64_t channel, int64_t count) TERCEL_INLINE_LAMBDA {
      Terms d[4][4];
      TERCEL_UNROLL
      for (int i = 0; i < 4; ++i) {
        TERCEL_UNROLL
        for (int j = 0; j < 4; ++j) d[i][j] = load_terms(pixels[i][j] + channel, count);
        transform_input(d[i][0], d[i][1], d[i][2], d[i][3]);
      }
      float* position = tiles.transformed + tile * tiles.tile_stride + channel / group;
      TERCEL_UNROLL
      for (int j = 0; j < 4; ++j) {
        transform_input(d[0][j], d[1][j], d[2][j], d[3][j]);
        if (j == 1) d[1][1] -= four_zeros;  // everywhere else the zero point cancels
        TERCEL_UNROLL
        for (int i = 0; i < 4; ++i, step_on(position, tiles.position_stride))
          hn::StoreU(d[i][j], terms, reinterpret_cast<Term*>(position));
      }
    };
    int64_t channel = 0;
    for (; channel + term_lanes <= tiles.channels; channel += term_lanes) transform(channel, term_lanes);
    if (channel < tiles.channels) transform(channel, tiles.channels - channel);
  }
}

}  // namespace

void integer_winograd_input(Element element, const WinogradTiles& tiles, const Source& input, int64_t top, int64_t left,
                            const void* zeros) {
  if (element == Element::uint8) return input_tiles(tiles, input, top, left, static_cast<const uint8_t*>(zeros));
  input_tiles(tiles, input, top, left, static_cast<const int8_t*>(zeros));
}

void integer_winograd_output(const WinogradTiles& shared_tiles, int64_t rows, int64_t columns, int64_t row_stride,
                             const IntegerSink& shared_sink) {
  const WinogradTiles tiles = shared_tiles;  // copies, which the stores cannot alias
  const IntegerSink sink = shared_sink;
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    const Corner corner = corner_of<2>(tiles, tile);
    for_each_vector(tiles.channels, [&](int64_t channel, const auto& used) TERCEL_INLINE_LAMBDA {
      const auto* position = reinterpret_cast<const int32_t*>(tiles.transformed) + tile * tiles.tile_stride + channel;
      Ints half[2][4];
      TERCEL_UNROLL
      for (int j = 0; j < 4; ++j) {
        Ints m[4];
        TERCEL_UNROLL
        for (int i = 0; i < 4; ++i, step_on(position, tiles.position_stride)) m[i] = hn::LoadU(ints, position);
        half[0][j] = m[0] + m[1] + m[2];
        half[1][j] = m[1] - m[2] + m[3];
      }
      const Ints bias = first_sum(sink, channel, used);
      TERCEL_UNROLL
      for (int i = 0; i < 2; ++i) {
        if (corner.y + i >= rows) break;
        const Ints(&m)[4] = half[i];
        const Ints left = hn::ShiftRight<2>(m[0] + m[1] + m[2]) + bias;
        const Ints both[2][1]{{left}, {hn::ShiftRight<2>(m[1] - m[2] + m[3]) + bias}};
        const Ints one[1][1]{{left}};
        const int64_t offset = (corner.y + i) * row_stride + corner.x * sink.pixel_stride;
        corner.x + 1 < columns ? finish(both, sink, offset, channel, used) : finish(one, sink, offset, channel, used);
      }
    });
  }
}

}  // namespace tercel::cpu::TERCEL_ISA

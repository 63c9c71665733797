// Tiles sum the straight offsets for two strips of pixels at a time. The dot kernel's vectors then take up those sums,
// add the offsets that are left, and run the tail. Each call sets the tiles up and releases them, so that a thread
// holds no state between calls.
#include "backends/cpu/kernels/amx/entries.hpp"
#include "backends/cpu/kernels/amx/instructions.hpp"
#include "backends/cpu/kernels/dot_tiles.hpp"
#include "backends/cpu/kernels/half/brain_math.hpp"
#include "backends/cpu/kernels/integer/dot_math.hpp"

namespace tercel::cpu::amx {
namespace {

constexpr int64_t tile_rows = 16;
constexpr int64_t vector_bytes = 64;
// Tiles 0 to 3 hold the sums of two strips by two vectors of channels.
constexpr int term_tile = 4;
constexpr int weight_tile = 6;

// `Math`, with sums that begin with what the tiles left.
template <class Math>
struct Resumed : Math {
  using Math::Math;
  using Sum = typename Math::Sum;

  template <int Pixels, int Vectors>
  HWY_INLINE void start(Sum (&sums)[Pixels][Vectors], int64_t pixel) const {
    Math::start(sums, pixel);
    const Sum* from = begun + (pixel - first_pixel) * Vectors;
    TERCEL_UNROLL
    for (int i = 0; i < Pixels * Vectors; ++i) sums[i / Vectors][i % Vectors] += from[i];
  }

  const Sum* begun = nullptr;
  int64_t first_pixel = 0;
};

// Pixels that lie evenly apart, and so fill a tile.
struct Strip {
  const char* input;
  int64_t pixel;
};

// Cuts a call's pixels into strips of one length. The last of an image's row moves back to end with the row, so a strip
// may hold pixels that another has, or that are not the call's.
class Strips {
 public:
  HWY_INLINE Strips(const DotArgs& args, int64_t term_bytes)
      : pixel_bytes(args.pixel_stride * term_bytes),
        skip_bytes_(args.row_skip * term_bytes),
        width_(row_length(args)),
        length_(static_cast<int64_t>(evenly(width_))),
        input_(static_cast<const char*>(args.input)),
        left_in_row_(args.row_skip == 0 ? args.pixels : args.left_in_row) {}

  HWY_INLINE static int64_t row_length(const DotArgs& args) { return args.row_skip == 0 ? args.pixels : args.width; }
  HWY_INLINE int64_t length() const { return length_; }
  // The pixels that the strips so far have covered.
  HWY_INLINE int64_t done() const { return done_; }

  HWY_INLINE Strip next() {
    const int64_t fresh = least(length_, left_in_row_);
    const Strip strip{input_ - (length_ - fresh) * pixel_bytes, done_ - (length_ - fresh)};
    done_ += fresh;
    input_ += fresh * pixel_bytes;
    left_in_row_ -= fresh;
    if (left_in_row_ == 0) {
      left_in_row_ = width_;
      input_ += skip_bytes_;
    }
    return strip;
  }

  int64_t pixel_bytes;

 private:
  HWY_INLINE static uint32_t evenly(uint32_t width) {
    const uint32_t count = (width + tile_rows - 1) / tile_rows;
    return (width + count - 1) / count;
  }

  int64_t skip_bytes_;
  int64_t width_;
  int64_t length_;
  const char* input_;
  int64_t left_in_row_;
  int64_t done_ = 0;
};

HWY_INLINE void shape_tiles(int64_t pixels, int64_t stretch) {
  TileShapes shapes;
  TERCEL_UNROLL
  for (int tile = 0; tile < weight_tile + 2; ++tile) {
    shapes.rows[tile] = tile < weight_tile ? pixels : stretch;
    shapes.row_bytes[tile] = tile >= term_tile && tile < weight_tile ? stretch * 4 : vector_bytes;
  }
  configure_tiles(shapes);
}

// For `Count` strips and the one or two vectors from number `First` on. `sums` is where pixel 0 would go.
template <int TermBytes, int Count, int Vectors, int First>
HWY_INLINE void multiply_strips(const DotArgs& args, const Strip (&strips)[2], int64_t pixel_bytes, char* sums,
                                Cursor& cursor) {
  constexpr bool bytes = TermBytes == 1;
  constexpr bool is_wide = First + 1 < Vectors;
  constexpr int64_t row_bytes = Vectors * vector_bytes;
  zero_tile<0>();
  if (is_wide) zero_tile<1>();
  if (Count == 2) zero_tile<2>();
  if (Count == 2 && is_wide) zero_tile<3>();
  const char* weights = static_cast<const char*>(args.weights) + First * vector_bytes;
  const char* prefetch = cursor.prefetch;
  const int64_t stretch = args.stretch;
  const int64_t lines = cursor.prefetch_step;
  for (const int32_t *offset = args.offsets, *end = offset + args.straight; offset != end; offset += stretch) {
    const int64_t at = int64_t{*offset} * TermBytes;
    load_tile<term_tile>(strips[0].input + at, pixel_bytes);
    load_tile<weight_tile>(weights, row_bytes);
    multiply_tiles<bytes, 0, term_tile, weight_tile>();
    if (is_wide) load_tile<weight_tile + 1>(weights + vector_bytes, row_bytes);
    if (is_wide) multiply_tiles<bytes, 1, term_tile, weight_tile + 1>();
    if (Count == 2) load_tile<term_tile + 1>(strips[1].input + at, pixel_bytes);
    if (Count == 2) multiply_tiles<bytes, 2, term_tile + 1, weight_tile>();
    if (Count == 2 && is_wide) multiply_tiles<bytes, 3, term_tile + 1, weight_tile + 1>();
    weights += stretch * row_bytes;
    for (int64_t i = 0; i < lines; ++i, prefetch += vector_bytes) __builtin_prefetch(prefetch, 0, 2);
  }
  cursor.prefetch = prefetch;
  const auto target = [&](int strip, int vector) TERCEL_INLINE_LAMBDA {
    return sums + strips[strip].pixel * row_bytes + (First + vector) * vector_bytes;
  };
  store_tile<0>(target(0, 0), row_bytes);
  if (is_wide) store_tile<1>(target(0, 1), row_bytes);
  if (Count == 2) store_tile<2>(target(1, 0), row_bytes);
  if (Count == 2 && is_wide) store_tile<3>(target(1, 1), row_bytes);
  if constexpr (First + 2 < Vectors)
    multiply_strips<TermBytes, Count, Vectors, First + 2>(args, strips, pixel_bytes, sums, cursor);
}

// For a panel of `vectors`, which is at most `Vectors`.
template <template <int> class Math, int Vectors, class SinkType>
void dot_in_tiles(int64_t vectors, const DotArgs& args, const SinkType& sink) {
  if constexpr (Vectors > 1) {
    if (vectors < Vectors) return dot_in_tiles<Math, Vectors - 1>(vectors, args, sink);
  }
  using Tail = Resumed<Math<Vectors>>;
  constexpr int term_bytes = sizeof(typename Tail::Input);
  constexpr int64_t row_bytes = Vectors * vector_bytes;
  constexpr int tail_pixels = 4;
  Strips strips(args, term_bytes);
  shape_tiles(strips.length(), args.stretch);
  DotArgs rest = args;
  rest.offsets += args.straight;
  rest.depth -= args.straight;
  rest.weights = static_cast<const char*>(args.weights) + args.straight * row_bytes;
  Cursor tail{args.input, args.left_in_row, 0, static_cast<const char*>(rest.weights), 0};
  // The strips share the prefetching of the next panel; here the step counts cache lines for each stretch.
  Cursor ahead{.prefetch = static_cast<const char*>(args.weights) + args.depth * row_bytes};
  if (args.prefetch) {
    const uint32_t passes = (args.pixels + 2 * tile_rows - 1) / (2 * tile_rows) * ((Vectors + 1) / 2);
    ahead.prefetch_step = (args.stretch * Vectors + passes - 1) / passes;
  }

  // The first strip may begin before the pixels that are new.
  typename Tail::Sum room[3 * tile_rows * Vectors];
  Tail math(args, sink);
  math.begun = room + tile_rows * Vectors;
  while (tail.pixel < args.pixels) {
    math.first_pixel = tail.pixel;
    char* sums = reinterpret_cast<char*>(room + tile_rows * Vectors) - tail.pixel * row_bytes;
    Strip both[2]{strips.next()};
    if (strips.done() < args.pixels) {
      both[1] = strips.next();
      multiply_strips<term_bytes, 2, Vectors, 0>(args, both, strips.pixel_bytes, sums, ahead);
    } else {
      multiply_strips<term_bytes, 1, Vectors, 0>(args, both, strips.pixel_bytes, sums, ahead);
    }
    const int64_t count = least(strips.done(), args.pixels) - tail.pixel;
    dot_tiles<Tail, false, tail_pixels, Vectors>(rest, math, count / tail_pixels, tail);
    dot_tiles<Tail, false, 1, Vectors>(rest, math, count % tail_pixels, tail);
  }
  release_tiles();
}

HWY_INLINE bool fills_tiles(const DotArgs& args) {
  return args.straight > 0 && least(args.pixels, Strips::row_length(args)) >= least_tile_pixels;
}

}  // namespace

void dot_bytes(const DotArgs& args, const IntegerSink& sink) {
  if (!fills_tiles(args)) return avx512vnni::integer_kernels.dot(args, sink);
  dot_in_tiles<IntegerMath, panel_vectors>(vectors_in(args.channels), args, sink);
}

void dot_brain_floats(const DotArgs& args, const Sink& sink) {
  if (!fills_tiles(args)) return avx512bf16::half_kernels.dot(args, sink);
  dot_in_tiles<BrainMath, panel_vectors>(vectors_in(args.channels), args, sink);
}

}  // namespace tercel::cpu::amx

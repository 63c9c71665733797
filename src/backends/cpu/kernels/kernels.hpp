// The boundary between planning, which is compiled once, and the vector kernels, which are compiled for each
// instruction set. Only plain data crosses it. Strides count elements, and no kernel touches an element that it was not
// given, unless its arguments say so.
#pragma once

#include <cstdint>

namespace tercel::cpu {

struct Activation {
  enum class Kind : uint8_t {
    none,
    clamp,  // to low .. high
    prelu,  // x < 0 ? x * slopes[channel] : x
    gate,   // x * clamp(x * scale + shift, low, high): hard-swish
  };
  Kind kind = Kind::none;
  float low = 0;
  float high = 0;
  float scale = 1;
  float shift = 0;
};

// Where sums go, and what happens to them in registers first: activation(sum + bias + residual). Pointers are to the
// first channel of the first pixel; `bias` and `residual` may be null, and `residual` may be `data`.
struct Sink {
  float* data = nullptr;
  int64_t pixel_stride = 0;
  const float* bias = nullptr;
  const float* residual = nullptr;
  int64_t residual_stride = 0;
  const float* slopes = nullptr;
  Activation activation;
};

// A sink for several rows of pixels.
struct RowSink : Sink {
  int64_t row_stride = 0;
  int64_t residual_row_stride = 0;
};

// Pixels of `channels` floats. `data` is row 0, whether or not that exists.
struct Source {
  const float* data = nullptr;
  int64_t row_stride = 0;
  int64_t pixel_stride = 0;
  int64_t height = 0;
  int64_t width = 0;
};

// A window along one axis: tap t of output o is at first + o * stride + t * dilation.
struct Taps {
  int64_t count = 1;
  int64_t first = 0;
  int64_t stride = 1;
  int64_t dilation = 1;
};

// For each pixel p and channel c: the sum over k < depth of input[p][offsets[k]] * weights[k][c].
struct DotArgs {
  const float* input = nullptr;
  int64_t pixel_stride = 0;
  // After `left_in_row` pixels, and from then on after every `width`, the input moves on by `row_skip` more.
  int64_t left_in_row = 0;
  int64_t width = 0;
  int64_t row_skip = 0;
  const int32_t* offsets = nullptr;
  int64_t depth = 0;
  // One panel: for each k, `channels` rounded up to whole vectors. What follows it in memory is prefetched.
  const float* weights = nullptr;
  // For channels that would leave half a vector empty: each k stands for the input at its offset and the one after, and
  // has two weights for each channel, side by side. It takes up to one and a half vectors of channels.
  bool paired = false;
  bool prefetch = false;
  int64_t pixels = 0;
  int64_t channels = 0;
  Sink sink;
};

// A depthwise convolution or a pooling, for `rows` by `columns` outputs.
struct WindowArgs {
  Source input;
  Taps vertical;
  Taps horizontal;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t channels = 0;
  RowSink sink;
};

struct Averaging {
  // Taps count from here to there on each axis, which may take in padding.
  int64_t top = 0;
  int64_t bottom = 0;
  int64_t left = 0;
  int64_t right = 0;
};

// A run of Winograd tiles, each of `size` by `size` outputs, in row-major order. In the transformed domain, position p
// (counted down the columns) of tile t is at p * position_stride + t * tile_stride, with its channels padded to whole
// vectors.
struct WinogradTiles {
  int size = 0;
  int64_t first = 0;
  int64_t count = 0;
  int64_t per_row = 0;
  int64_t channels = 0;
  float* transformed = nullptr;
  int64_t position_stride = 0;
  int64_t tile_stride = 0;
};

// `rows` by `columns` floats. It has no initialisers, so that an array of them on the stack costs nothing.
struct Matrix {
  float* data;
  int64_t row_stride;
  int64_t column_stride;
};

// Booleans are 0 and 1. Operands a, b and c follow the graph's Op of the same name.
enum class MapCode : uint8_t {
  move,
  negate,
  abs,
  sign,
  floor,
  ceil,
  round,
  sqrt,
  exp,
  log,
  sin,
  cos,
  tanh,
  erf,
  sigmoid,
  add,
  subtract,
  multiply,
  divide,
  remainder,
  power,
  min,
  max,
  prelu,
  equal,
  less,
  less_equal,
  quantize,
  select,
  not_zero,
  silu,
  clamp,
  gate,
};

// Operands have a column stride of 0 or 1, and the result has one of 1. It may be one of the operands.
struct MapArgs {
  MapCode code = MapCode::move;
  Activation activation;  // the numbers for `clamp` and `gate`
  Matrix a, b, c, result;
  int64_t rows = 0;
  int64_t columns = 0;
};

enum class Fold : uint8_t { sum, product, min, max };

struct Kernels {
  const char* name;
  int64_t lanes;
  // The most vectors of channels that `dot` takes at once.
  int64_t panel_vectors;
  // Whether `dot` takes `paired`.
  bool has_pairs;

  void (*dot)(const DotArgs& args);
  // `weights` are [rows][columns][channels], with `tap_stride` from one tap to the next.
  void (*depthwise)(const WindowArgs& args, const float* weights, int64_t tap_stride);
  // The largest tap if `averaging` is null.
  void (*pool)(const WindowArgs& args, const Averaging* averaging);
  // Tile 0 begins at row `top` and column `left` of the input; pixels outside it are zero. `zeros` is such a pixel.
  void (*winograd_input)(const WinogradTiles& tiles, const Source& input, int64_t top, int64_t left,
                         const float* zeros);
  // Only `rows` by `columns` outputs are stored.
  void (*winograd_output)(const WinogradTiles& tiles, int64_t rows, int64_t columns, const RowSink& sink);
  // Output pixel p is the sum over t < taps of weights[p * taps + t] * input pixel first[p] + t.
  void (*resample)(const float* input, int64_t pixel_stride, const int32_t* first, const float* weights, int64_t taps,
                   int64_t pixels, int64_t channels, const Sink& sink);
  // Each pixel is the sum over t < taps of weights[t] * rows[t][pixel]. The rows are dense.
  void (*blend)(const float* const* rows, const float* weights, int64_t taps, int64_t pixels, int64_t channels,
                const Sink& sink);
  void (*map)(const MapArgs& args);
  // Moves bits, so it serves every type of four bytes.
  void (*copy)(const Matrix& from, const Matrix& to, int64_t rows, int64_t columns);
  // These work along the first axis of [length][inner], whose rows are `stride` apart; the fold is then multiplied by
  // `scale`. If `stride` is 1, they work on `inner` lines of `length` in a row.
  void (*reduce)(Fold fold, const float* input, int64_t length, int64_t inner, int64_t stride, float scale,
                 float* output);
  void (*softmax)(const float* input, int64_t length, int64_t inner, int64_t stride, float* output);
  // For measuring the machine's limits: does about `count` multiply-adds, or reads `count` floats.
  float (*multiply_at_peak)(int64_t count);
  float (*read_at_peak)(const float* data, int64_t count);
};

}  // namespace tercel::cpu

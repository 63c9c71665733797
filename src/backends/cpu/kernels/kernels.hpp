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

// Float weights that lose nothing in 16 bits may be kept so, and words that lose nothing in 8. They are widened in
// registers.
enum class Storage : uint8_t { float32, float16, bfloat16, int8 };

// How a dot kernel reads its inputs.
enum class Reading : uint8_t {
  broadcast,  // each offset's terms into every lane
  lanes,      // the terms of four `straight` offsets with one load, to multiply by each lane in turn
  squares,    // two pixels by two channels at once: weights are laid out as if `paired`, but in whole vectors
  factored,   // three terms for each offset, a vector apart: see FactoredKernels
  tiles,      // sixteen pixels' terms for a `stretch` of offsets at once
};

// For fewer in a row, tiles are slower than vectors.
inline constexpr int64_t least_tile_pixels = 4;

// For each pixel p and channel c: the sum over k < depth of input[p][offsets[k]] * weights[k][c].
struct DotArgs {
  const void* input = nullptr;
  int64_t pixel_stride = 0;
  // After `left_in_row` pixels, and from then on after every `width`, the input moves on by `row_skip` more.
  int64_t left_in_row = 0;
  int64_t width = 0;
  int64_t row_skip = 0;
  const int32_t* offsets = nullptr;
  int64_t depth = 0;
  // One panel: for each k, `channels` rounded up to whole vectors. What follows it in memory is prefetched.
  const void* weights = nullptr;
  // For channels that would leave half a vector empty: each offset gives two terms, or groups of terms, in a row, and
  // has the weights for both side by side for each channel. It takes up to one and a half vectors of channels.
  bool paired = false;
  bool prefetch = false;
  // For a single channel of floats: each offset gives a whole vector of terms in a row, and has a weight for each.
  bool is_lone = false;
  // Of weights that are neither. Only a single pixel of words takes `int8`, for up to four vectors.
  Storage storage = Storage::float32;
  // The offsets at the start that come in stretches whose terms lie side by side, and how many a stretch has.
  int32_t straight = 0;
  int32_t stretch = 0;
  int64_t pixels = 0;
  int64_t channels = 0;
};

// result[row][column] = bias[column] + left[row] . right[column]. The rows of `left` and `right` are dense.
struct WideDotArgs {
  const double* left = nullptr;
  const double* right = nullptr;
  const double* bias = nullptr;
  double* result = nullptr;
  int64_t result_stride = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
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

// `rows` by `columns` floats, or other elements where a kernel is told so. It has no initialisers, so that an array of
// them on the stack costs nothing.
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
  gelu,        // high * a * P(a * scale), for the normal distribution's P
  cubic_silu,  // high * a * sigmoid(a * scale + a^3 * shift): GELU through tanh
};

// Operands have a column stride of 0 or 1, and the result has one of 1. It may be one of the operands.
struct MapArgs {
  MapCode code = MapCode::move;
  Activation activation;  // the numbers for `clamp` and the codes after it
  Matrix a, b, c, result;
  int64_t rows = 0;
  int64_t columns = 0;
};

// As the graph's Normalize, on the rows of `input`. Column strides are 1.
struct NormalizeArgs {
  Matrix input, output;
  const float* scale = nullptr;
  const float* shift = nullptr;
  int64_t rows = 0;
  int64_t length = 0;
  float epsilon = 0;
  bool centres = true;
};

// One stretch of keys in a softmax that goes along them. Scores become exp(scale * score + bias - largest), for the
// largest so far, and what earlier stretches left in `totals` and `sums` is scaled to match. Column strides are 1.
struct SoftenArgs {
  Matrix scores, sums;
  // May be null.
  Matrix bias;
  // For each row a vector of partial sums, and a vector of the largest.
  float* totals = nullptr;
  int64_t rows = 0;
  int64_t count = 0;
  int64_t width = 0;
  // The scores that the first row sees, and how many more each later one does. The others become 0.
  int64_t visible = 0;
  int64_t visible_step = 0;
  float scale = 1;
  bool is_first = false;
};

// As the graph's Recurrent, for some steps, rows and vectors of units.
struct RecurrentArgs {
  // 1, 3 or 4.
  int64_t gate_count = 0;
  int64_t units = 0;
  float limit = 0;
  // Rows are steps, and columns the batch.
  Matrix gates, output;
  // [vectors][units][gates][lanes]
  const float* weights = nullptr;
  const float* bias = nullptr;
  // [3][batch][whole vectors of units]: h before each even step, h before each odd one, and c.
  float* state = nullptr;
  int64_t batch = 0;
  int64_t first_step = 0, last_step = 0;
  int64_t first_row = 0, last_row = 0;
  int64_t first_vector = 0, last_vector = 0;
};

enum class Fold : uint8_t { sum, product, min, max };

enum class Element : uint8_t { uint8, int8, uint16, int16, int32, float32, float16, boolean };

// From a float to an `element`: clamp it to the whole numbers low .. high, round half to even, and add `zero`.
// A float16 is only rounded.
struct Quantizer {
  Element element = Element::float32;
  float low = 0;
  float high = 0;
  int32_t zero = 0;
};

// Small integers that stand for (element - zero) * scale, or float16 or booleans that stand for themselves.
struct Scaled {
  Matrix elements;
  Element element = Element::uint8;
  float zero = 0;
  float scale = 1;
};

// A quantizer to bytes, in numbers that fill 32 bits. It `applies` only if nothing that it quantizes can pass an int32.
struct BytePacking {
  uint32_t low_words = 0;
  uint32_t range_bytes = 0;
  // What `low` becomes.
  uint32_t low_bytes = 0;
  bool applies = false;
};

// The sum of two quantized values of one type of 8 bits, quantized to bytes. If it `multiplies`, it is instead (a - its
// zero) * b * scale for a `b` of floats, as when channels are gated.
struct BytePair {
  Scaled a, b;
  Matrix result;
  BytePacking packing;
  float scale = 1;
  bool multiplies = false;
};

// Where integer sums go. To each are added its channel's bias and correction, less its pixel's correction; any of these
// may be null. It is then stored as an int32, or else multiplied by its channel's scale, and stored so or quantized.
struct IntegerSink {
  void* data = nullptr;
  int64_t pixel_stride = 0;
  const int32_t* bias = nullptr;
  // Padded to whole vectors.
  const int32_t* corrections = nullptr;
  const int32_t* pixel_corrections = nullptr;
  const float* scales = nullptr;
  Quantizer quantizer;
  BytePacking packing;
};

// A depthwise convolution on integers, for `rows` by `columns` outputs.
struct IntegerWindow {
  Source input;
  Taps vertical;
  Taps horizontal;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t channels = 0;
  // Of the sink.
  int64_t row_stride = 0;
  // [groups of rows][parts][columns][weight_stride], each a group of weights. Their parts add up.
  const int32_t* weights = nullptr;
  int64_t weight_stride = 0;
  int64_t parts = 1;
  // The rows of taps are taken from this one on, round the window. The last is repeated to fill its group.
  int64_t first_tap_row = 0;
  // A row of the input whose elements stand for zero, as does `zero_term`.
  const void* zeros = nullptr;
  // Room for a group of pointers for each row of taps.
  void* scratch = nullptr;
  int32_t zero_term = 0;
  Element element = Element::uint8;
};

// What the three taps along one axis are multiplied by for each position of integer tiles of size 2, and of size 4.
// They are F(2, 3)'s times 2 and F(4, 3)'s times 24, but for a last factor of 4 that the output transform applies.
inline constexpr int8_t winograd_filter[2][6][3]{
    {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}},
    {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 6}}};

// These multiply groups of terms that fill 32 bits: four bytes by four signed ones, or two int16 by two more.
struct IntegerKernels {
  int64_t group;
  // The type of the terms. A byte of the other signedness has 128 added or taken away.
  Element term;
  Reading reading;
  // Each offset reads a group, and has a group of weights for each channel. Strides and offsets count terms.
  void (*dot)(const DotArgs& args, const IntegerSink& sink);
  // Makes dense terms of the pixels that are the rows of `from`.
  void (*stage)(Element element, const Matrix& from, void* to, int64_t pixels, int64_t channels);
  void (*depthwise)(const IntegerWindow& window, const IntegerSink& sink);
  // Only with words: as for floats, with a size of 2 or 4 and an image of bytes. `zeros` is a pixel of zero points, the
  // transformed strides count lanes, and the products are as `winograd_filter` scales them.
  void (*winograd_input)(Element element, const WinogradTiles& tiles, const Source& input, int64_t top, int64_t left,
                         const void* zeros);
  void (*winograd_output)(const WinogradTiles& tiles, int64_t rows, int64_t columns, int64_t row_stride,
                          const IntegerSink& sink);
};

// These multiply 16-bit floats.
struct HalfKernels {
  Storage type;
  // The terms that go to one sum at once.
  int64_t group;
  Reading reading;
  // Strides and offsets count terms. It takes no `paired`, `is_lone` or `storage`.
  void (*dot)(const DotArgs& args, const Sink& sink);
  // From floats to terms, which may begin at the same address. Column strides are 1.
  void (*round)(const Matrix& from, const Matrix& to, int64_t rows, int64_t columns);
  // Makes a row of weights of each two rows of floats, whose odd last one meets zeros. Only on x86.
  void (*pair_rows)(const Matrix& from, const Matrix& to, int64_t rows, int64_t columns);
};

// A packed panel begins with a row of what its channels' sums start from, and a row of their scales.
inline constexpr int64_t factored_header_rows = 2;

struct FactoredPanel {
  float* data;
  int64_t width;
};

// For cores whose adders stand idle while they multiply. Of each three terms, the first two take one multiply-add and
// two additions, by Winograd's identity a * u + b * v = (a + v) * (b + u) - a * b - u * v. The last two products belong
// to the pixel alone and to the channel alone, and so are computed once.
struct FactoredKernels {
  // Completes all the panels of one product, whose rows have their plain weights. It fills `balances`, which are zeros
  // and lie as a staged pixel does.
  void (*balance)(const FactoredPanel* panels, int64_t count, const int32_t* offsets, int64_t depth, float* balances);
  // Reads `depth` runs of `channels` terms, with the balances as its weights. Each run is cut into blocks of three
  // vectors, and what is left into thirds, which are staged as one more block. After the last pixel come two floats for
  // each pixel, rounded up to four. The pixels may be staged where they lie.
  void (*stage)(const DotArgs& args, float* staged, int64_t stride);
  // Takes all the pixels of one staging.
  void (*dot)(const DotArgs& args, const Sink& sink);
  // As measured, in the time of two plain multiply-adds: for a vector of sums to take three terms, and to stage a
  // block.
  double triple_cycles;
  double block_cycles;
};

// One shuffle, whose byte i is row[from + order[i]].
struct BytePick {
  static constexpr int64_t width = 16;
  int64_t from;
  uint8_t order[width];
};

// The picks, written `pick_bytes` apart, fill `scratch` as [pairs, elements, 2]. Each output is then the sum of its
// bytes times their `weights`, which are [pairs, 2, elements], in that order and with every operation rounded.
struct ByteResampleArgs {
  const uint8_t* row;
  const BytePick* picks;
  int64_t pick_count;
  int64_t pick_bytes;
  uint8_t* scratch;
  const float* weights;
  int64_t pairs;
  int64_t elements;
  float* output;
};

struct Kernels {
  const char* name;
  int64_t lanes;
  // The most vectors of channels that `dot` takes at once.
  int64_t panel_vectors;
  // Whether `dot` takes `paired`.
  bool has_pairs;
  // Whether it takes any `storage`.
  bool has_halves;
  Reading reading;
  // The fastest for 8-bit images, and those that take int16 too.
  const IntegerKernels* integers;
  const IntegerKernels* words;
  // Whether a word costs at most two bytes of `integers`, so that Winograd's algorithm on words can pay.
  bool has_fast_words;
  // Null unless they are faster than floats.
  const HalfKernels* halves;
  // Null unless it is faster than the plain product.
  const FactoredKernels* factored;

  void (*dot)(const DotArgs& args, const Sink& sink);
  void (*wide_dot)(const WideDotArgs& args);
  // `weights` are [vectors of channels][rows][columns][lanes].
  void (*depthwise)(const WindowArgs& args, const float* weights);
  // The largest tap if `averaging` is null.
  void (*pool)(const WindowArgs& args, const Averaging* averaging);
  // Tile 0 begins at row `top` and column `left` of the input; pixels outside it are zero. `zeros` is such a pixel.
  void (*winograd_input)(const WinogradTiles& tiles, const Source& input, int64_t top, int64_t left,
                         const float* zeros);
  // Only `rows` by `columns` outputs are stored.
  void (*winograd_output)(const WinogradTiles& tiles, int64_t rows, int64_t columns, const RowSink& sink);
  // The same for windows of 9 - size taps down an image of one column. A tile's outputs lie `per_row` apart, which is
  // the dilation, and it has 8 positions.
  void (*line_input)(const WinogradTiles& tiles, const Source& input, int64_t top, const float* zeros);
  // The sink's rows have `per_row` pixels, and only the first `pixels` of them all are stored.
  void (*line_output)(const WinogradTiles& tiles, int64_t pixels, const RowSink& sink);
  // Output pixel p is the sum over t < taps of weights[p * taps + t] * input pixel first[p] + t.
  void (*resample)(const float* input, int64_t pixel_stride, const int32_t* first, const float* weights, int64_t taps,
                   int64_t pixels, int64_t channels, const Sink& sink);
  void (*resample_bytes)(const ByteResampleArgs& args);
  // Each pixel is the sum over t < taps of weights[t] * rows[t][pixel]. The rows are dense.
  void (*blend)(const float* const* rows, const float* weights, int64_t taps, int64_t pixels, int64_t channels,
                const Sink& sink);
  void (*map)(const MapArgs& args);
  // These four need column strides of 1. `narrow` takes NaN as 0.
  void (*combine_bytes)(const BytePair& pair, int64_t rows, int64_t columns);
  void (*widen)(const Scaled& from, const Matrix& to, int64_t rows, int64_t columns);
  void (*narrow)(const Quantizer& quantizer, const Matrix& from, const Matrix& to, int64_t rows, int64_t columns);
  void (*look_up)(const uint8_t* table, const Matrix& from, const Matrix& to, int64_t rows, int64_t columns);
  // Moves bits, so it serves every type of four bytes.
  void (*copy)(const Matrix& from, const Matrix& to, int64_t rows, int64_t columns);
  // These work along the first axis of [length][inner], whose rows are `stride` apart; the fold is then multiplied by
  // `scale`. If `stride` is 1, they work on `inner` lines of `length` in a row.
  void (*reduce)(Fold fold, const float* input, int64_t length, int64_t inner, int64_t stride, float scale,
                 float* output);
  void (*softmax)(const float* input, int64_t length, int64_t inner, int64_t stride, float* output);
  // The index of the first largest of `sign` * element. One that is NaN never wins, and is never beaten if it comes
  // first.
  void (*arg_max)(Element element, float sign, const void* input, int64_t length, int64_t inner, int64_t stride,
                  int64_t* output);
  void (*normalize)(const NormalizeArgs& args);
  void (*soften)(const SoftenArgs& args);
  // Divides `sums` by their totals into `output`. If `zeroes_nan`, a row whose total is not positive gives zeros.
  void (*divide_sums)(const SoftenArgs& args, bool zeroes_nan, const Matrix& output);
  // For matrices that are read once, and so are not worth packing: result[row] = matrix[row] . vector, and
  // result[column] += the sum of vector[row] * matrix[row][column]. Column strides are 1.
  void (*matrix_by_vector)(const Matrix& matrix, const float* vector, int64_t rows, int64_t columns, float* result);
  void (*vector_by_matrix)(const float* vector, const Matrix& matrix, int64_t rows, int64_t columns, float* result);
  void (*recur)(const RecurrentArgs& args);

  // For measuring the machine's limits: does about `count` multiply-adds, or reads `count` floats.
  float (*multiply_at_peak)(int64_t count);
  float (*read_at_peak)(const float* data, int64_t count);
};

}  // namespace tercel::cpu

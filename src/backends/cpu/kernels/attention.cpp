// What attention needs besides the dot kernel.
#include "backends/cpu/kernels/entries.hpp"
#include "backends/cpu/kernels/math.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

// Calls `work(first element, lanes, set)`, with sets 0 to 3 in turn, so that a fold over them need not wait for itself.
template <class Work>
HWY_INLINE void for_each_vector_in_sets(int64_t count, const Work& work) {
  int64_t first = 0;
  for (; first + 4 * lanes <= count; first += 4 * lanes) {
    TERCEL_UNROLL
    for (int set = 0; set < 4; ++set) work(first + set * lanes, Whole(), set);
  }
  for_each_vector(count - first, [&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA { work(first + at, used, 0); });
}

template <bool HasBias>
void soften_rows(SoftenArgs args) {
  const Vec scale = splat(args.scale);
  for (int64_t row = 0; row < args.rows; ++row) {
    float* scores = args.scores.data + row * args.scores.row_stride;
    const float* bias = HasBias ? args.bias.data + row * args.bias.row_stride : nullptr;
    float* totals = args.totals + 2 * row * lanes;
    const int64_t visible = most(0, least(args.count, args.visible + row * args.visible_step));
    const auto score = [&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA {
      return HasBias ? hn::MulAdd(used.load(scores + at), scale, used.load(bias + at)) : used.load(scores + at) * scale;
    };
    // Never minus infinity, which less itself would be NaN.
    const Vec before = args.is_first ? splat(-__FLT_MAX__) : Whole::load(totals + lanes);
    Vec tops[]{before, before, before, before};
    for_each_vector_in_sets(visible, [&](int64_t at, const auto& used, int set) TERCEL_INLINE_LAMBDA {
      tops[set] = hn::Max(used.within(score(at, used), before), tops[set]);
    });
    const Vec largest = hn::MaxOfLanes(floats, hn::Max(hn::Max(tops[0], tops[1]), hn::Max(tops[2], tops[3])));
    const Vec correction = small_exp(before - largest);
    Vec total = args.is_first ? zero() : Whole::load(totals) * correction;
    for_each_vector(visible, [&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA {
      const Vec power = small_exp(score(at, used) - largest);
      used.store(power, scores + at);
      total += used.within(power, zero());
    });
    for_each_vector(args.count - visible, [&](int64_t at, const auto& used)
                                              TERCEL_INLINE_LAMBDA { used.store(zero(), scores + visible + at); });
    Whole::store(total, totals);
    Whole::store(largest, totals + lanes);
    float* sums = args.sums.data + row * args.sums.row_stride;
    for_each_vector(args.width, [&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA {
      used.store(args.is_first ? zero() : used.load(sums + at) * correction, sums + at);
    });
  }
}

template <int Vectors, class Lanes>
HWY_INLINE void add_rows(const float* vector, const float* columns, int64_t stride, int64_t rows, float* result,
                         const Lanes& used) {
  Vec sums[Vectors];
  TERCEL_UNROLL
  for (int v = 0; v < Vectors; ++v) sums[v] = used.load(result + v * lanes);
  for (int64_t row = 0; row < rows; ++row, columns += stride) {
    TERCEL_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[v] = hn::MulAdd(splat(vector[row]), used.load(columns + v * lanes), sums[v]);
  }
  TERCEL_UNROLL
  for (int v = 0; v < Vectors; ++v) used.store(sums[v], result + v * lanes);
}

}  // namespace

void soften(const SoftenArgs& args) { args.bias.data ? soften_rows<true>(args) : soften_rows<false>(args); }

void divide_sums(const SoftenArgs& args, bool zeroes_nan, const Matrix& output) {
  for (int64_t row = 0; row < args.rows; ++row) {
    const Vec total = hn::SumOfLanes(floats, Whole::load(args.totals + 2 * row * lanes));
    const Vec factor = splat(1) / total;
    const bool is_zero = zeroes_nan && !(hn::GetLane(total) > 0);
    const float* sums = args.sums.data + row * args.sums.row_stride;
    float* result = output.data + row * output.row_stride;
    for_each_vector(args.width, [&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA {
      used.store(is_zero ? zero() : used.load(sums + at) * factor, result + at);
    });
  }
}

void matrix_by_vector(const Matrix& matrix, const float* vector, int64_t rows, int64_t columns, float* result) {
  const int64_t stride = matrix.row_stride;
  const float* line = matrix.data;
  for (int64_t row = 0; row < rows; ++row, line += stride) {
    Vec sum = zero();
    for_each_vector(columns, [&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA {
      sum = hn::MulAdd(used.load(line + at), used.load(vector + at), sum);
    });
    result[row] = hn::ReduceSum(floats, sum);
  }
}

void vector_by_matrix(const float* vector, const Matrix& matrix, int64_t rows, int64_t columns, float* result) {
  constexpr int wide = lanes == 16 ? 4 : 8;
  int64_t first = 0;
  for (; first + wide * lanes <= columns; first += wide * lanes) {
    add_rows<wide>(vector, matrix.data + first, matrix.row_stride, rows, result + first, Whole());
  }
  for_each_vector(columns - first, [&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA {
    add_rows<1>(vector, matrix.data + first + at, matrix.row_stride, rows, result + first + at, used);
  });
}

}  // namespace tercel::cpu::TERCEL_ISA

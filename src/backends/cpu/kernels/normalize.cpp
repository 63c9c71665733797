// Layer norm and RMS norm. The mean is taken out before anything is squared, so a large one costs no accuracy.
#include "backends/cpu/kernels/entries.hpp"
#include "backends/cpu/kernels/folds.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

// Beyond this a row has enough work of its own, and its sums need more care.
constexpr int64_t longest_short_row = 64 * lanes;

// Lane r of each block has the sum of `term(r, first element, lanes)` over row r.
template <int Rows, class Term>
HWY_INLINE Vec row_sums(int64_t length, const Term& term) {
  if constexpr (Rows == 1) {
    return fold_line<Fold::sum>(length,
                                [&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA { return term(0, at, used); });
  } else {
    Vec sums[]{zero(), zero(), zero(), zero()};
    for_each_vector(length, [&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA {
      TERCEL_UNROLL
      for (int r = 0; r < Rows; ++r) sums[r] += used.within(term(r, at, used), zero());
    });
    return fold_four(sums, [](Vec a, Vec b) TERCEL_INLINE_LAMBDA { return a + b; });
  }
}

template <int Rows>
HWY_INLINE void normalize_rows(const NormalizeArgs& args, int64_t row) {
  const float* input = args.input.data + row * args.input.row_stride;
  float* output = args.output.data + row * args.output.row_stride;
  const Vec length = splat(static_cast<float>(args.length));
  Vec means[]{zero(), zero(), zero(), zero()};
  const auto centred = [&](int r, int64_t at, const auto& used) TERCEL_INLINE_LAMBDA {
    return used.load(input + r * args.input.row_stride + at) - means[r];
  };
  Vec own[4];
  if (args.centres) {
    TERCEL_UNROLL
    for (int r = 0; r < Rows; ++r) means[r] = splat(input[r * args.input.row_stride]);  // exact if all are equal
    spread_four(row_sums<Rows>(args.length, centred) / length, own);
    TERCEL_UNROLL
    for (int r = 0; r < Rows; ++r) means[r] += own[r];
  }
  const Vec squares = row_sums<Rows>(args.length, [&](int r, int64_t at, const auto& used) TERCEL_INLINE_LAMBDA {
    return centred(r, at, used) * centred(r, at, used);
  });
  spread_four(splat(1) / hn::Sqrt(squares / length + splat(args.epsilon)), own);
  for_each_vector(args.length, [&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA {
    Vec results[Rows];
    TERCEL_UNROLL
    for (int r = 0; r < Rows; ++r)
      results[r] = hn::MulAdd(centred(r, at, used) * own[r], used.load(args.scale + at), used.load(args.shift + at));
    TERCEL_UNROLL
    for (int r = 0; r < Rows; ++r) used.store(results[r], output + r * args.output.row_stride + at);
  });
}

}  // namespace

void normalize(const NormalizeArgs& shared_args) {
  const NormalizeArgs args = shared_args;  // a copy, which the stores cannot alias
  int64_t row = 0;
  for (; args.length <= longest_short_row && row + 4 <= args.rows; row += 4) normalize_rows<4>(args, row);
  for (; row < args.rows; ++row) normalize_rows<1>(args, row);
}

}  // namespace tercel::cpu::TERCEL_ISA

#pragma once

#include "backends/cpu/kernels/kernels.hpp"
#include "backends/cpu/kernels/simd.hpp"

namespace tercel::cpu::TERCEL_ISA {

template <Fold Kind>
HWY_INLINE Vec identity() {
  return splat(Kind == Fold::sum       ? 0
               : Kind == Fold::product ? 1
               : Kind == Fold::min     ? __builtin_inff()
                                       : -__builtin_inff());
}

template <Fold Kind>
HWY_INLINE Vec combine(Vec a, Vec b) {
  return Kind == Fold::sum ? a + b : Kind == Fold::product ? a * b : Kind == Fold::min ? minimum(a, b) : maximum(a, b);
}

// Folds `term(i)` for `first` <= i < `last`, by halves, so that the rounding error of a sum hardly grows with its
// length.
template <Fold Kind, class Term>
Vec fold_terms(int64_t first, int64_t last, const Term& term) {
  if (last - first > 256) {
    const int64_t middle = first + (last - first) / 2;
    const Vec low = fold_terms<Kind>(first, middle, term);
    return combine<Kind>(low, fold_terms<Kind>(middle, last, term));
  }
  Vec partial[4]{identity<Kind>(), identity<Kind>(), identity<Kind>(), identity<Kind>()};
  for (; first + 4 <= last; first += 4) {
    TERCEL_UNROLL
    for (int i = 0; i < 4; ++i) partial[i] = combine<Kind>(partial[i], term(first + i));
  }
  for (; first < last; ++first) partial[0] = combine<Kind>(partial[0], term(first));
  return combine<Kind>(combine<Kind>(partial[0], partial[1]), combine<Kind>(partial[2], partial[3]));
}

// Folds `term(first element, lanes)` over a line of `length`, into every lane.
template <Fold Kind, class Term>
HWY_INLINE Vec fold_line(int64_t length, const Term& term) {
  const int64_t rest = length % lanes;
  Vec x = fold_terms<Kind>(0, length / lanes, [&](int64_t i) TERCEL_INLINE_LAMBDA { return term(i * lanes, Whole()); });
  if (rest > 0) x = hn::IfThenElse(hn::FirstN(floats, rest), combine<Kind>(x, term(length - rest, Part(rest))), x);
  const hn::RebindToSigned<decltype(floats)> integers;
  TERCEL_UNROLL
  for (int distance = 1; distance < lanes; distance *= 2) {
    const auto partners = hn::IndicesFromVec(floats, hn::Xor(hn::Iota(integers, 0), hn::Set(integers, distance)));
    x = combine<Kind>(x, hn::TableLookupLanes(x, partners));
  }
  return x;
}

// Folds each of four vectors into one lane of every block of four, for little more than one alone costs.
template <class Combine>
HWY_INLINE Vec fold_four(const Vec (&x)[4], const Combine& both) {
  const hn::Repartition<double, decltype(floats)> pairs;
  const auto merge = [&](auto d, Vec a, Vec b) TERCEL_INLINE_LAMBDA {
    return both(hn::BitCast(floats, hn::InterleaveLower(d, hn::BitCast(d, a), hn::BitCast(d, b))),
                hn::BitCast(floats, hn::InterleaveUpper(d, hn::BitCast(d, a), hn::BitCast(d, b))));
  };
  Vec all = merge(pairs, merge(floats, x[0], x[1]), merge(floats, x[2], x[3]));
#if HWY_MAX_BYTES > 16
  all = both(all, hn::SwapAdjacentBlocks(all));
#endif
  return lanes > 8 ? both(all, hn::ReverseBlocks(floats, all)) : all;
}

// From such lanes back to a vector for each.
HWY_INLINE void spread_four(Vec x, Vec (&each)[4]) {
  each[0] = hn::Broadcast<0>(x);
  each[1] = hn::Broadcast<1>(x);
  each[2] = hn::Broadcast<2>(x);
  each[3] = hn::Broadcast<3>(x);
}

}  // namespace tercel::cpu::TERCEL_ISA

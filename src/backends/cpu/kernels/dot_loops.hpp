// The inner loops of the dot kernel, one for each Reading. Each adds all the products of one tile to its sums.
#pragma once

#include "backends/cpu/kernels/arm.hpp"

namespace tercel::cpu::TERCEL_ISA {

// How far a call has come.
struct Cursor {
  const void* input;
  int64_t left_in_row;
  int64_t pixel;
  // The tiles share the prefetching of the next panel, so that it is spread over the whole of this one's work.
  const char* prefetch;
  int64_t prefetch_step;
};

template <class Input, int Pixels>
HWY_INLINE void next_pixels(const DotArgs& args, Cursor& cursor, const Input* (&inputs)[Pixels]) {
  const auto* input = static_cast<const Input*>(cursor.input);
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

// The 32 bits at `input` in every lane, or the 64 in every pair of lanes. They are loaded as integers, since Zen 4
// spends an arithmetic pipe on a broadcast of floats.
template <class Sum, bool Paired = false>
HWY_INLINE Sum broadcast(const void* input) {
  using Bits = hwy::If<Paired, int64_t, int32_t>;
  Bits bits = 0;
  __builtin_memcpy(&bits, input, sizeof bits);
  return hn::BitCast(hn::DFromV<Sum>(), in_register(hn::Set(hn::Repartition<Bits, hn::DFromV<Sum>>(), bits)));
}

template <class Math, bool Paired, int Pixels, int Vectors>
HWY_INLINE void multiply(const DotArgs& args, Cursor& cursor, typename Math::Sum (&sums)[Pixels][Vectors]) {
  using Sum = typename Math::Sum;
  const typename Math::Input* inputs[Pixels];
  next_pixels(args, cursor, inputs);
  const auto* weights = static_cast<const typename Math::Weight*>(args.weights);
  const char* prefetch = cursor.prefetch;
  const int64_t prefetch_step = cursor.prefetch_step;
  const auto add_term = [&](int64_t at, Sum(&to)[Pixels][Vectors]) TERCEL_INLINE_LAMBDA {
    Sum row[Vectors];
    TERCEL_UNROLL
    for (int v = 0; v < Vectors; ++v) row[v] = in_register(Math::load(weights + v * lanes));
    if constexpr (Vectors > 1 && Pixels > 1) {
      __builtin_prefetch(prefetch, 0, 2);
      prefetch += prefetch_step;
    }
    if constexpr (Pixels == 1 && sizeof *weights == 2) {
      constexpr int64_t per_line = 64 / sizeof *weights;
      TERCEL_UNROLL
      for (int64_t i = 0; i < Vectors * lanes; i += per_line) __builtin_prefetch(weights + 64 * per_line + i, 0, 2);
    }
    TERCEL_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      const Sum x = broadcast<Sum, Paired>(inputs[p] + at);
      TERCEL_UNROLL
      for (int v = 0; v < Vectors; ++v) to[p][v] = Math::multiply_add(x, row[v], to[p][v]);
    }
    weights += Vectors * lanes;
  };
  const int32_t* offset = args.offsets;
  const int32_t* const end = offset + args.depth;
  // A small tile would wait for its own sums, so its terms take turns on several sets of them.
  constexpr int sets = Pixels * Vectors <= 2 ? 4 : Pixels * Vectors <= 4 ? 2 : 1;
  if constexpr (sets > 1) {
    Sum others[sets - 1][Pixels][Vectors];
    constexpr int count = Pixels * Vectors;
    TERCEL_UNROLL
    for (int i = 0; i < (sets - 1) * count; ++i)
      others[i / count][i % count / Vectors][i % Vectors] = hn::Zero(hn::DFromV<Sum>());
    for (; end - offset >= sets; offset += sets) {
      TERCEL_UNROLL
      for (int set = 0; set < sets; ++set) add_term(offset[set], set == 0 ? sums : others[set - 1]);
    }
    TERCEL_UNROLL
    for (int i = 0; i < (sets - 1) * count; ++i) {
      sums[i % count / Vectors][i % Vectors] += others[i / count][i % count / Vectors][i % Vectors];
    }
  }
  for (; offset != end; ++offset) add_term(*offset, sums);
  cursor.prefetch = prefetch;
}

template <int Pixels, int Vectors>
HWY_INLINE void multiply_factors(const DotArgs& args, Cursor& cursor, Vec (&sums)[Pixels][Vectors]) {
  const float* inputs[Pixels];
  next_pixels(args, cursor, inputs);
  const auto* weights = static_cast<const float*>(args.weights);
  const char* prefetch = cursor.prefetch;
  const int64_t prefetch_step = cursor.prefetch_step;
  const auto load_row = [&](Vec(&row)[Vectors]) TERCEL_INLINE_LAMBDA {
    TERCEL_UNROLL
    for (int v = 0; v < Vectors; ++v, weights += lanes) row[v] = in_register(Whole::load(weights));
    if constexpr (Pixels > 1) __builtin_prefetch(prefetch, 0, 2);
    prefetch += prefetch_step;
  };
  for (const int32_t *offset = args.offsets, *end = offset + args.depth; offset != end; ++offset) {
    const int64_t at = *offset;
    Vec first[Vectors];
    Vec second[Vectors];
    load_row(first);
    load_row(second);
    TERCEL_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      const Vec a = broadcast<Vec>(inputs[p] + at);
      const Vec b = broadcast<Vec>(inputs[p] + at + lanes);
      TERCEL_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[p][v] = hn::MulAdd(a + second[v], b + first[v], sums[p][v]);
    }
    Vec third[Vectors];
    load_row(third);
    TERCEL_UNROLL
    for (int p = 0; p < Pixels; ++p) {
      const Vec c = broadcast<Vec>(inputs[p] + at + 2 * lanes);
      TERCEL_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[p][v] = hn::MulAdd(c, third[v], sums[p][v]);
    }
  }
  cursor.prefetch = prefetch;
}

// Whether the products are first summed in a narrower type, with two vectors of channels in one register.
template <class Math>
inline constexpr bool has_partial_sums = requires { typename Math::Partial; };

#if HWY_ARCH_ARM_A64
template <int Number>
struct Index {};

// Adds the terms of `Count` offsets, which lie side by side from `at` on.
template <class Math, int Count, int Vectors, class V, int Pixels, int Columns>
HWY_INLINE void add_lanes(const typename Math::Input* (&inputs)[Pixels], int64_t at,
                          const typename Math::Weight*& weights, V (&sums)[Pixels][Columns]) {
  constexpr int width = hn::MaxLanes(hn::DFromV<V>());
  const auto load = [&](int i) TERCEL_INLINE_LAMBDA {
    const auto* from = weights + i / Columns * Vectors * lanes + i % Columns * width;
    return (i % Columns + 1) * width > Vectors * lanes ? arm::load_first_bytes<V, sizeof(V) / 2>(from)
                                                       : Math::load(from);
  };
  // A core that runs in order needs each load well before its use, and takes longer over a pair of loads than over two.
  V row[Count * Columns];
  V x[Pixels];
  row[0] = load(0);
  asm volatile("" : "+r"(at) : "w"(row[0].raw));
  TERCEL_UNROLL
  for (int p = 0; p < Pixels; ++p) x[p] = arm::load_first_bytes<V, Count * sizeof(V) / width>(inputs[p] + at);
  const auto add_lane = [&]<int Lane>(Index<Lane>) TERCEL_INLINE_LAMBDA {
    TERCEL_UNROLL
    for (int v = 0; v < Columns; ++v) {
      const int i = Lane * Columns + v;
      if (i + 1 < Count * Columns) row[i + 1] = load(i + 1);
      TERCEL_UNROLL
      for (int p = 0; p < Pixels; ++p) sums[p][v] = Math::template multiply_lane<Lane>(x[p], row[i], sums[p][v]);
    }
  };
  add_lane(Index<0>());
  if constexpr (Count == 4) {
    add_lane(Index<1>());
    add_lane(Index<2>());
    add_lane(Index<3>());
  }
  weights += Count * Vectors * lanes;
}

template <class Math, int Pixels, int Vectors>
HWY_INLINE void multiply_lanes(const DotArgs& args, Cursor& cursor, typename Math::Sum (&sums)[Pixels][Vectors]) {
  const typename Math::Input* inputs[Pixels];
  next_pixels(args, cursor, inputs);
  const auto* weights = static_cast<const typename Math::Weight*>(args.weights);
  const char* prefetch = cursor.prefetch;
  const int64_t prefetch_step = 4 * cursor.prefetch_step;
  const int32_t* offset = args.offsets;
  const int32_t* const bend = offset + args.straight;
  const int32_t* const end = offset + args.depth;
  const auto add_until = [&](const int32_t* straight_end, const int32_t* stop, auto& to) TERCEL_INLINE_LAMBDA {
    for (; offset < straight_end; offset += 4, prefetch += prefetch_step) {
      int64_t at = *offset;
      // The prefetch fills the wait for the offset.
      if constexpr (Vectors > 1 && Pixels > 1) asm volatile("prfm pldl2keep, [%1]" : "+r"(at) : "r"(prefetch));
      add_lanes<Math, 4, Vectors>(inputs, at, weights, to);
    }
    for (; offset != stop; ++offset) add_lanes<Math, 1, Vectors>(inputs, *offset, weights, to);
  };
  if constexpr (has_partial_sums<Math>) {
    constexpr int64_t longest_partial_sum = 32;
    constexpr int columns = (Vectors + 1) / 2;
    while (offset != end) {
      typename Math::Partial parts[Pixels][columns];
      TERCEL_UNROLL
      for (int i = 0; i < Pixels * columns; ++i)
        parts[i / columns][i % columns] = hn::Zero(hn::DFromV<typename Math::Partial>());
      const int32_t* stop = offset + least(longest_partial_sum, end - offset);
      add_until(stop < bend ? stop : bend, stop, parts);
      TERCEL_UNROLL
      for (int i = 0; i < Pixels * Vectors; ++i)
        sums[i / Vectors][i % Vectors] += Math::widened(parts[i / Vectors][i % Vectors / 2], i % Vectors % 2 == 1);
    }
  } else {
    add_until(bend, end, sums);
  }
  cursor.prefetch = prefetch;
}

// A register holds the sums of two pixels by two channels meanwhile. An odd last pixel stands for two.
template <class Math, int Pixels, int Vectors>
HWY_INLINE void multiply_squares(const DotArgs& args, Cursor& cursor, typename Math::Sum (&sums)[Pixels][Vectors]) {
  using Sum = typename Math::Sum;
  constexpr int couples = (Pixels + 1) / 2;
  const auto halves_of = [](Sum a, Sum b, bool is_upper) TERCEL_INLINE_LAMBDA {
    const hn::DFromV<Sum> d;
    const hn::Repartition<uint64_t, decltype(d)> wide;
    const auto first = hn::BitCast(wide, a);
    const auto second = hn::BitCast(wide, b);
    return hn::BitCast(d,
                       is_upper ? hn::InterleaveUpper(wide, first, second) : hn::InterleaveLower(wide, first, second));
  };
  const typename Math::Input* inputs[Pixels];
  next_pixels(args, cursor, inputs);
  Sum squares[couples][2 * Vectors];
  TERCEL_UNROLL
  for (int i = 0; i < couples * 2 * Vectors; ++i) {
    const int p = i % couples * 2;
    const int v = i / couples;
    squares[p / 2][v] = halves_of(sums[p][v / 2], sums[least(p + 1, Pixels - 1)][v / 2], v % 2 == 1);
  }
  const auto* weights = static_cast<const typename Math::Weight*>(args.weights);
  const char* prefetch = cursor.prefetch;
  const int64_t prefetch_step = 2 * cursor.prefetch_step;
  for (const int32_t *offset = args.offsets, *end = offset + args.depth; offset != end; ++offset) {
    const auto load = [&](int64_t p)
                          TERCEL_INLINE_LAMBDA { return arm::load_first_bytes<Sum, 8>(inputs[p] + *offset); };
    Sum x[couples];
    TERCEL_UNROLL
    for (int p = 0; p < Pixels; p += 2) x[p / 2] = halves_of(load(p), load(least(p + 1, Pixels - 1)), false);
    TERCEL_UNROLL
    for (int v = 0; v < 2 * Vectors; ++v, weights += lanes) {
      const Sum row = Math::load(weights);
      TERCEL_UNROLL
      for (int i = 0; i < couples; ++i) squares[i][v] = Math::multiply_add(x[i], row, squares[i][v]);
    }
    __builtin_prefetch(prefetch, 0, 2);
    prefetch += prefetch_step;
  }
  cursor.prefetch = prefetch;
  TERCEL_UNROLL
  for (int i = 0; i < Pixels * Vectors; ++i) {
    const Sum* both = squares[i / Vectors / 2] + i % Vectors * 2;
    sums[i / Vectors][i % Vectors] = halves_of(both[0], both[1], i / Vectors % 2 == 1);
  }
}
#endif

}  // namespace tercel::cpu::TERCEL_ISA

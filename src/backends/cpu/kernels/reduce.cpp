#include "backends/cpu/kernels/elements.hpp"
#include "backends/cpu/kernels/entries.hpp"
#include "backends/cpu/kernels/folds.hpp"
#include "backends/cpu/kernels/math.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

// Times 256, this is still exact in a float.
constexpr int32_t longest_byte_line = 1 << 15;

template <Fold Kind>
void reduce_as(const float* input, int64_t length, int64_t inner, int64_t stride, float scale, float* output) {
  if (stride == 1) {
    for (int64_t line = 0; line < inner; ++line, input += length) {
      const auto term = [&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA { return used.load(input + at); };
      output[line] = hn::GetLane(fold_line<Kind>(length, term)) * scale;
    }
    return;
  }
  // A slab of rows at a time, so that the input is read once and nearly in order.
  const int64_t slab = most(32, length / 256);
  for (int64_t first = 0; first < length; first += slab) {
    const int64_t last = least(first + slab, length);
    for_each_vector(inner, [&](int64_t column, const auto& used) TERCEL_INLINE_LAMBDA {
      Vec x = fold_terms<Kind>(first, last,
                               [&](int64_t i) TERCEL_INLINE_LAMBDA { return used.load(input + i * stride + column); });
      if (first > 0) x = combine<Kind>(x, used.load(output + column));
      used.store(last == length ? x * splat(scale) : x, output + column);
    });
  }
}

// `fold(kind, term)` folds, and `visit(work)` calls, over the `(offset, lanes)` of one line or one vector of lines.
template <class FoldOver, class Visit>
HWY_INLINE void normalise(const float* input, float* output, const FoldOver& fold, const Visit& visit) {
  const Vec largest = fold.template operator()<Fold::max>([&](int64_t at, const auto& used)
                                                              TERCEL_INLINE_LAMBDA { return used.load(input + at); });
  const Vec sum = fold.template operator()<Fold::sum>([&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA {
    const Vec power = small_exp(used.load(input + at) - largest);
    used.store(power, output + at);
    return power;
  });
  const Vec factor = splat(1) / sum;
  visit([&](int64_t at, const auto& used)
            TERCEL_INLINE_LAMBDA { used.store(used.load(output + at) * factor, output + at); });
}

template <class T>
void arg_max_of_lines(float sign, const T* input, int64_t length, int64_t lines, int64_t* output) {
  for (int64_t line = 0; line < lines; ++line, input += length) {
    // Each lane keeps its own leader, and so the first of equals is the one with the least index among the lanes.
    const Vec first = splat(static_cast<float>(*input) * sign);
    Vec best = first;
    Ints index = hn::Zero(ints);
    for_each_vector(length, [&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA {
      const Vec x = load_as_floats(input + at, used) * splat(sign);
      const auto wins = used.within(hn::Gt(x, best));
      best = hn::IfThenElse(wins, x, best);
      index = hn::IfThenElse(hn::RebindMask(ints, wins), hn::Iota(ints, at), index);
    });
    const auto loses = hn::RebindMask(ints, hn::Lt(best, hn::MaxOfLanes(floats, best)));
    output[line] = hn::ReduceMin(ints, hn::IfThenElse(loses, hn::Set(ints, hwy::LimitsMax<int32_t>()), index));
  }
}

// A byte and its index fit one lane, so a single maximum finds both.
template <class T>
void arg_max_of_byte_lines(float sign, const T* input, int64_t length, int64_t lines, int64_t* output) {
  const Vec unit = splat(sign * longest_byte_line);
  const Vec lowest = splat(-__builtin_inff());
  for (int64_t line = 0; line < lines; line += 4) {
    const T* inputs[4];
    TERCEL_UNROLL
    for (int i = 0; i < 4; ++i) inputs[i] = input + least(line + i, lines - 1) * length;
    Vec best[]{lowest, lowest, lowest, lowest};
    Vec index = hn::Iota(floats, 0);
    for_each_vector(length, [&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA {
      const Vec start = used.within(hn::Neg(index), lowest);
      TERCEL_UNROLL
      for (int i = 0; i < 4; ++i)
        best[i] = hn::Max(hn::MulAdd(load_as_floats(inputs[i] + at, used), unit, start), best[i]);
      index += splat(lanes);
    });
    const Vec keys = fold_four(best, [](Vec a, Vec b) TERCEL_INLINE_LAMBDA { return hn::Max(a, b); });
    alignas(64) int32_t indices[lanes];
    hn::Store(hn::Neg(nearest(keys)) & hn::Set(ints, longest_byte_line - 1), ints, indices);
    TERCEL_UNROLL
    for (int i = 0; i < 4; ++i) output[least(line + i, lines - 1)] = indices[i];
  }
}

template <class T>
void arg_max_of_columns(float sign, const T* input, int64_t length, int64_t inner, int64_t stride, int64_t* output) {
  for_each_vector(inner, [&](int64_t column, const auto& used) TERCEL_INLINE_LAMBDA {
    Vec best = load_as_floats(input + column, used) * splat(sign);
    Ints index = hn::Zero(ints);
    for (int32_t i = 1; i < length; ++i) {
      const Vec x = load_as_floats(input + i * stride + column, used) * splat(sign);
      const auto wins = hn::Gt(x, best);
      best = hn::IfThenElse(wins, x, best);
      index = hn::IfThenElse(hn::RebindMask(ints, wins), hn::Set(ints, i), index);
    }
    alignas(64) int32_t indices[lanes];
    hn::Store(index, ints, indices);
    for (int64_t i = 0; i < least(lanes, inner - column); ++i) output[column + i] = indices[i];
  });
}

}  // namespace

void arg_max(Element element, float sign, const void* input, int64_t length, int64_t inner, int64_t stride,
             int64_t* output) {
  with_element(element, [&]<class T>(Type<T>) {
    const auto* elements = static_cast<const T*>(input);
    if constexpr (sizeof(T) == 1) {
      if (stride == 1 && length <= longest_byte_line)
        return arg_max_of_byte_lines(sign, elements, length, inner, output);
    }
    stride == 1 ? arg_max_of_lines(sign, elements, length, inner, output)
                : arg_max_of_columns(sign, elements, length, inner, stride, output);
  });
}

void reduce(Fold fold, const float* input, int64_t length, int64_t inner, int64_t stride, float scale, float* output) {
  constexpr decltype(&reduce_as<Fold::sum>) by_fold[]{reduce_as<Fold::sum>, reduce_as<Fold::product>,
                                                      reduce_as<Fold::min>, reduce_as<Fold::max>};
  by_fold[static_cast<int>(fold)](input, length, inner, stride, scale, output);
}

void softmax(const float* input, int64_t length, int64_t inner, int64_t stride, float* output) {
  if (stride == 1) {
    const auto fold = [&]<Fold Kind>(const auto& term) TERCEL_INLINE_LAMBDA { return fold_line<Kind>(length, term); };
    const auto visit = [&](const auto& work) TERCEL_INLINE_LAMBDA { for_each_vector(length, work); };
    for (int64_t line = 0; line < inner; ++line) normalise(input + line * length, output + line * length, fold, visit);
    return;
  }
  for_each_vector(inner, [&](int64_t column, const auto& used) TERCEL_INLINE_LAMBDA {
    const auto fold = [&]<Fold Kind>(const auto& term) TERCEL_INLINE_LAMBDA {
      return fold_terms<Kind>(0, length, [&](int64_t i) TERCEL_INLINE_LAMBDA { return term(i * stride, used); });
    };
    const auto visit = [&](const auto& work) TERCEL_INLINE_LAMBDA {
      for (int64_t i = 0; i < length; ++i) work(i * stride, used);
    };
    normalise(input + column, output + column, fold, visit);
  });
}

}  // namespace tercel::cpu::TERCEL_ISA

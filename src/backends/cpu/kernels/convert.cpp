// Between float32 and smaller types, and from bytes through a table.
#include "backends/cpu/kernels/arm.hpp"
#include "backends/cpu/kernels/elements.hpp"
#include "backends/cpu/kernels/entries.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

template <class To>
void narrow_to(Quantizer quantizer, const Matrix& from, const Matrix& to, int64_t rows, int64_t columns) {
  for_each_row<float, To>(from, to, rows, columns, [&](const float* source, To* target, int64_t count) {
    for_each_vector(count, [&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA {
      const Vec x = used.load(source + at);
      store_low_bits(quantized(hn::IfThenZeroElse(hn::IsNaN(x), x), quantizer), target + at, used);
    });
  });
}

constexpr hn::Rebind<hwy::float16_t, decltype(floats)> halves;
constexpr hn::RebindToUnsigned<decltype(halves)> half_bits;

template <class Lanes>
HWY_INLINE Vec load_halves(const uint16_t* from, const Lanes& used) {
  const Vec x = hn::PromoteTo(floats, hn::BitCast(halves, used.load(half_bits, from)));
  if constexpr (HWY_TARGET != HWY_SSE2) return x;
  // Without an instruction for it, Highway takes the exponent of infinity and NaN for an ordinary one.
  return hn::IfThenElse(hn::Abs(x) >= splat(0x1p16F), hn::Or(x, hn::Inf(floats)), x);
}

// Calls `work(source, target, used)` for each vector.
template <class From, class To, class Work>
HWY_INLINE void convert_vectors(const Matrix& from, const Matrix& to, int64_t rows, int64_t columns, const Work& work) {
  for_each_row<From, To>(from, to, rows, columns, [&](const From* source, To* target, int64_t count) {
    for_each_vector(count,
                    [&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA { work(source + at, target + at, used); });
  });
}

template <class T, class Lanes>
HWY_INLINE Vec value_at(const Scaled& x, const T* elements, const Lanes& used) {
  return (load_as_floats(elements, used) - splat(x.zero)) * splat(x.scale);
}

template <class T, bool Multiplies>
void combine_as(BytePair pair, int64_t rows, int64_t columns) {
  constexpr int64_t width = 4 * lanes;
  for (int64_t row = 0; row < rows; ++row) {
    const T* left = reinterpret_cast<const T*>(pair.a.elements.data) + row * pair.a.elements.row_stride;
    const auto* right =
        reinterpret_cast<const hwy::If<Multiplies, float, T>*>(pair.b.elements.data) + row * pair.b.elements.row_stride;
    uint8_t* target = reinterpret_cast<uint8_t*>(pair.result.data) + row * pair.result.row_stride;
    const auto combined = [&](int64_t at, const auto& used) TERCEL_INLINE_LAMBDA {
      if constexpr (Multiplies) {
        const Vec x =
            (load_as_floats(left + at, used) - splat(pair.a.zero)) * used.load(right + at) * splat(pair.scale);
        return clamp(hn::IfThenZeroElse(hn::IsNaN(x), x), splat(-0x1p16F), splat(0x1p16F));
      } else {
        return value_at(pair.a, left + at, used) + value_at(pair.b, right + at, used);
      }
    };
    Vec four[4];
    int64_t at = 0;
    for (; at + width <= columns; at += width) {
      TERCEL_UNROLL
      for (int i = 0; i < 4; ++i) four[i] = combined(at + i * lanes, Whole());
      hn::StoreU(pack_bytes(four, pair.packing), bytes, target + at);
    }
    if (at == columns) continue;
    TERCEL_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int64_t count = columns - at - i * lanes;
      four[i] = count > 0 ? combined(at + i * lanes, Part(least(count, lanes))) : zero();
    }
    hn::StoreN(pack_bytes(four, pair.packing), bytes, target + at, columns - at);
  }
}

}  // namespace

void combine_bytes(const BytePair& pair, int64_t rows, int64_t columns) {
  if (pair.a.element == Element::uint8)
    return (pair.multiplies ? combine_as<uint8_t, true> : combine_as<uint8_t, false>)(pair, rows, columns);
  (pair.multiplies ? combine_as<int8_t, true> : combine_as<int8_t, false>)(pair, rows, columns);
}

void widen(const Scaled& from, const Matrix& to, int64_t rows, int64_t columns) {
  if (from.element == Element::float16) {
    return convert_vectors<uint16_t, float>(from.elements, to, rows, columns,
                                            [](auto* source, float* target, const auto& used) TERCEL_INLINE_LAMBDA {
                                              used.store(load_halves(source, used), target);
                                            });
  }
  if (from.element == Element::boolean) {
    return convert_vectors<uint8_t, float>(from.elements, to, rows, columns,
                                           [](auto* source, float* target, const auto& used) TERCEL_INLINE_LAMBDA {
                                             used.store(hn::Min(load_as_floats(source, used), splat(1)), target);
                                           });
  }
  with_element(from.element, [&]<class T>(Type<T>) {
    for_each_row<T, float>(from.elements, to, rows, columns, [x = from](const T* source, float* target, int64_t count) {
      for_each_vector(count, [&](int64_t at, const auto& used)
                                 TERCEL_INLINE_LAMBDA { used.store(value_at(x, source + at, used), target + at); });
    });
  });
}

void narrow(const Quantizer& quantizer, const Matrix& from, const Matrix& to, int64_t rows, int64_t columns) {
  if (quantizer.element == Element::float16) {
    return convert_vectors<float, uint16_t>(
        from, to, rows, columns, [](auto* source, uint16_t* target, const auto& used) TERCEL_INLINE_LAMBDA {
          used.store(half_bits, hn::BitCast(half_bits, hn::DemoteTo(halves, used.load(source))), target);
        });
  }
  (quantizer.element <= Element::int8 ? narrow_to<uint8_t> : narrow_to<uint16_t>)(quantizer, from, to, rows, columns);
}

// A byte shuffle looks 16 entries up by the low nibble, and the high nibble's bits then choose among 16 such results.
void look_up(const uint8_t* table, const Matrix& from, const Matrix& to, int64_t rows, int64_t columns) {
  constexpr int64_t width = hn::MaxLanes(bytes);
  const auto entries = [&](Bytes x) TERCEL_INLINE_LAMBDA {
#if HWY_ARCH_ARM_A64
    return arm::entries(table, x);
#else
    const Bytes low = x & hn::Set(bytes, 15);
    Bytes found[8];
    TERCEL_UNROLL
    for (int64_t i = 0; i < 8; ++i) {
      const auto shuffled = [&](int64_t part) TERCEL_INLINE_LAMBDA {
        return hn::TableLookupBytes(hn::LoadDup128(bytes, table + 16 * part), low);
      };
      found[i] = hn::IfThenElse(hn::TestBit(x, hn::Set(bytes, 128)), shuffled(i + 8), shuffled(i));
    }
    TERCEL_UNROLL
    for (int half = 4; half > 0; half /= 2) {
      const auto is_upper = hn::TestBit(x, hn::Set(bytes, 16 * half));
      TERCEL_UNROLL
      for (int i = 0; i < half; ++i) found[i] = hn::IfThenElse(is_upper, found[i + half], found[i]);
    }
    return found[0];
#endif
  };
  for_each_row<uint8_t, uint8_t>(from, to, rows, columns, [&](const uint8_t* source, uint8_t* target, int64_t count) {
    int64_t at = 0;
    // Plain loads are faster than SSE2.
    for (; (width > 16 || HWY_ARCH_ARM_A64) && at + width <= count; at += width)
      hn::StoreU(entries(hn::LoadU(bytes, source + at)), bytes, target + at);
    if (width == 64 && at < count)
      return hn::StoreN(entries(hn::LoadN(bytes, source + at, count - at)), bytes, target + at, count - at);
    for (; at < count; ++at) target[at] = table[source[at]];
  });
}

}  // namespace tercel::cpu::TERCEL_ISA

// One instruction looks 64 bytes up in half of the table.
#include "backends/cpu/kernels/elements.hpp"

namespace tercel::cpu::TERCEL_ISA {

void look_up(const uint8_t* table, const Matrix& from, const Matrix& to, int64_t rows, int64_t columns);

void look_up(const uint8_t* table, const Matrix& from, const Matrix& to, int64_t rows, int64_t columns) {
  constexpr int64_t width = hn::MaxLanes(bytes);
  Bytes quarters[4];
  TERCEL_UNROLL
  for (int64_t i = 0; i < 4; ++i) quarters[i] = hn::LoadU(bytes, table + i * width);
  const auto entries = [&](Bytes x) TERCEL_INLINE_LAMBDA {
    const auto half = [&](int i) TERCEL_INLINE_LAMBDA {
      return Bytes{_mm512_permutex2var_epi8(quarters[i].raw, x.raw, quarters[i + 1].raw)};
    };
    return hn::IfThenElse(hn::TestBit(x, hn::Set(bytes, 128)), half(2), half(0));
  };
  for_each_row<uint8_t, uint8_t>(from, to, rows, columns, [&](const uint8_t* source, uint8_t* target, int64_t count) {
    int64_t at = 0;
    for (; at + width <= count; at += width) hn::StoreU(entries(hn::LoadU(bytes, source + at)), bytes, target + at);
    if (at < count) hn::StoreN(entries(hn::LoadN(bytes, source + at, count - at)), bytes, target + at, count - at);
  });
}

}  // namespace tercel::cpu::TERCEL_ISA

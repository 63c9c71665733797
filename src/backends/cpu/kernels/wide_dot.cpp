// The matrix product of float64. Its vectors run along the depth, so that nothing is packed.
#include "backends/cpu/kernels/entries.hpp"
#include "backends/cpu/kernels/simd.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

constexpr hn::ScalableTag<double> doubles;
using Doubles = hn::Vec<decltype(doubles)>;
constexpr int side = registers == 32 ? 4 : 3;

// A tile past the edge repeats the last row or column.
void wide_tile(const WideDotArgs& args, int64_t row, int64_t column) {
  const double* left[side];
  const double* right[side];
  Doubles sums[side * side];
  TERCEL_UNROLL
  for (int i = 0; i < side; ++i) {
    left[i] = args.left + least(row + i, args.rows - 1) * args.depth;
    right[i] = args.right + least(column + i, args.columns - 1) * args.depth;
  }
  TERCEL_UNROLL
  for (Doubles& sum : sums) sum = hn::Zero(doubles);
  const auto add = [&](const auto& load) TERCEL_INLINE_LAMBDA {
    Doubles weights[side];
    TERCEL_UNROLL
    for (int j = 0; j < side; ++j) weights[j] = in_register(load(right[j]));
    TERCEL_UNROLL
    for (int i = 0; i < side; ++i) {
      const Doubles x = in_register(load(left[i]));
      TERCEL_UNROLL
      for (int j = 0; j < side; ++j) sums[i * side + j] = hn::MulAdd(x, weights[j], sums[i * side + j]);
    }
  };
  int64_t at = 0;
  for (; at + lanes / 2 <= args.depth; at += lanes / 2)
    add([&](const double* from) TERCEL_INLINE_LAMBDA { return hn::LoadU(doubles, from + at); });
  if (at < args.depth)
    add([&](const double* from) TERCEL_INLINE_LAMBDA { return hn::LoadN(doubles, from + at, args.depth - at); });
  TERCEL_UNROLL
  for (int i = 0; i < side * side; ++i) {
    const int64_t x = least(column + i % side, args.columns - 1);
    args.result[least(row + i / side, args.rows - 1) * args.result_stride + x] =
        args.bias[x] + hn::ReduceSum(doubles, sums[i]);
  }
}

}  // namespace

void wide_dot(const WideDotArgs& args) {
  for (int64_t column = 0; column < args.columns; column += side) {
    for (int64_t row = 0; row < args.rows; row += side) wide_tile(args, row, column);
  }
}

}  // namespace tercel::cpu::TERCEL_ISA

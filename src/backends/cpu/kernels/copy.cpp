#include "backends/cpu/kernels/entries.hpp"
#include "backends/cpu/kernels/simd.hpp"

namespace tercel::cpu::TERCEL_ISA {
namespace {

void copy_scalars(Matrix from, Matrix to, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row, from.data += from.row_stride, to.data += to.row_stride) {
    _Pragma("GCC unroll 4") for (int64_t column = 0; column < columns; ++column) {
      __builtin_memcpy(to.data + column * to.column_stride, from.data + column * from.column_stride, sizeof(float));
    }
  }
}

Matrix from_corner(const Matrix& matrix, int64_t row, int64_t column) {
  return {matrix.data + row * matrix.row_stride + column * matrix.column_stride, matrix.row_stride,
          matrix.column_stride};
}

Matrix flipped(const Matrix& matrix) { return {matrix.data, matrix.column_stride, matrix.row_stride}; }

// Four floats from each of as many lines as `d` has blocks, which lie `stride` apart.
template <class D>
HWY_INLINE hn::Vec<D> load_blocks(D d, const float* from, int64_t stride) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return hn::LoadU(d, from);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks(half, from + hn::MaxLanes(half) / 4 * stride, stride),
                       load_blocks(half, from, stride));
  }
}

// For as many whole vectors of `d` as there are columns, from `first` on. Returns the first column that is left.
template <class D>
HWY_INLINE int64_t transpose_fours(D d, Matrix from, Matrix to, int64_t rows, int64_t first, int64_t columns) {
  constexpr int64_t width = hn::MaxLanes(D());
  constexpr int64_t block = 32;  // columns, whose cache lines serve four passes
  const int64_t end = first + (columns - first) / width * width;
  for (; first < end; first += block) {
    for (int64_t row = 0; row < rows; row += 4) {
      for (int64_t column = first; column < least(first + block, end); column += width) {
        hn::Vec<D> lines[4];
        TERCEL_UNROLL
        for (int i = 0; i < 4; ++i)
          lines[i] = load_blocks(d, from.data + row + (column + i) * from.column_stride, 4 * from.column_stride);
        const hn::Vec<D> even[]{hn::InterleaveLower(d, lines[0], lines[2]), hn::InterleaveUpper(d, lines[0], lines[2])};
        const hn::Vec<D> odd[]{hn::InterleaveLower(d, lines[1], lines[3]), hn::InterleaveUpper(d, lines[1], lines[3])};
        float* target = to.data + row * to.row_stride + column;
        TERCEL_UNROLL
        for (int64_t i = 0; i < 2; ++i) {
          hn::StoreU(hn::InterleaveLower(d, even[i], odd[i]), d, target + 2 * i * to.row_stride);
          hn::StoreU(hn::InterleaveUpper(d, even[i], odd[i]), d, target + (2 * i + 1) * to.row_stride);
        }
      }
    }
  }
  return end;
}

// The source is dense down its columns, and the target along its rows.
void transpose(Matrix from, Matrix to, int64_t rows, int64_t columns) {
  const int64_t whole_rows = rows / 4 * 4;
  int64_t done = transpose_fours(floats, from, to, whole_rows, 0, columns);
  if constexpr (lanes > 4) done = transpose_fours(hn::Full128<float>(), from, to, whole_rows, done, columns);
  copy_scalars(from_corner(from, whole_rows, 0), from_corner(to, whole_rows, 0), rows - whole_rows, columns);
  copy_scalars(flipped(from_corner(from, 0, done)), flipped(from_corner(to, 0, done)), columns - done, whole_rows);
}

// Three planes of colour to dense pixels.
void interleave_three(Matrix from, Matrix to, int64_t rows) {
  const int64_t whole = rows / lanes * lanes;
  for (int64_t row = 0; row < whole; row += lanes) {
    const auto plane = [&](int64_t i) { return Whole::load(from.data + row + i * from.column_stride); };
    hn::StoreInterleaved3(plane(0), plane(1), plane(2), floats, to.data + 3 * row);
  }
  copy_scalars(from_corner(from, whole, 0), from_corner(to, whole, 0), rows - whole, 3);
}

// Every other element, as of complex numbers or of a state that holds two vectors side by side.
void copy_evens(Matrix from, Matrix to, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row, from.data += from.row_stride, to.data += to.row_stride) {
    const auto copy_vector = [&](int64_t column) TERCEL_INLINE_LAMBDA {
      // The second load begins one early, so that it ends with the last element wanted.
      const float* source = from.data + 2 * column;
      const Vec high = Whole::load(source + lanes - 1);
      Whole::store(hn::ConcatEven(floats, hn::DupOdd(high), Whole::load(source)), to.data + column);
    };
    for (int64_t column = 0; column + lanes < columns; column += lanes) copy_vector(column);
    copy_vector(columns - lanes);
  }
}

template <bool Repeat>
void copy_rows(Matrix from, Matrix to, int64_t rows, int64_t columns) {
  if (!Repeat && from.row_stride == columns && to.row_stride == columns) {
    columns *= rows;
    rows = 1;
  }
  for (int64_t row = 0; row < rows; ++row, from.data += from.row_stride, to.data += to.row_stride) {
    for_each_vector(columns, [&](int64_t column, const auto& used) TERCEL_INLINE_LAMBDA {
      used.store(Repeat ? splat(*from.data) : used.load(from.data + column), to.data + column);
    });
  }
}

}  // namespace

void copy(const Matrix& from, const Matrix& to, int64_t rows, int64_t columns) {
  if (to.column_stride == 1 && from.column_stride == 1) return copy_rows<false>(from, to, rows, columns);
  if (to.column_stride == 1 && from.column_stride == 0) return copy_rows<true>(from, to, rows, columns);
  if (to.column_stride == 1 && from.column_stride == 2 && columns >= lanes) return copy_evens(from, to, rows, columns);
  if (to.column_stride == 1 && from.row_stride == 1) {
    return columns == 3 && to.row_stride == 3 ? interleave_three(from, to, rows) : transpose(from, to, rows, columns);
  }
  if (columns < 4) return copy_scalars(flipped(from), flipped(to), columns, rows);
  copy_scalars(from, to, rows, columns);
}

}  // namespace tercel::cpu::TERCEL_ISA

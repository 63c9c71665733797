// The primitives that take or give positions.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "backends/reference/arithmetic.hpp"
#include "backends/reference/compute.hpp"
#include "base/error.hpp"

namespace tercel::reference {
namespace {

// Throws unless each of the `indices` lies on that axis, counted from either end.
std::span<const int64_t> checked(const Array& indices, int axis, const Dims& shape) {
  const std::span<const int64_t> all(indices.origin<int64_t>(), indices.shape().count());
  const int64_t size = shape[axis];
  const auto stray = std::ranges::find_if(all, [size](int64_t index) { return index < -size || index >= size; });
  if (stray != all.end()) invalid_argument("the index ", *stray, " is out of range for axis ", axis, " of ", shape);
  return all;
}

int64_t from_start(int64_t index, int64_t size) { return index < 0 ? index + size : index; }

// Calls `work` with `bytes`, as a constant if it is an element's size: copying those then takes no call.
template <class Work>
void with_size(int64_t bytes, const Work& work) {
  if (bytes == 4) return work(std::integral_constant<int64_t, 4>());
  if (bytes == 8) return work(std::integral_constant<int64_t, 8>());
  if (bytes == 2) return work(std::integral_constant<int64_t, 2>());
  bytes == 1 ? work(std::integral_constant<int64_t, 1>()) : work(bytes);
}

std::byte* first_byte(const Array& x) { return x.data + x.layout.offset * size_of(x.type); }

// Fills `best` with the first positions of `length`, in the order of `precedes`.
template <class Precedes>
void first_in_order(std::span<int64_t> best, int64_t length, const Precedes& precedes) {
  std::iota(best.begin(), best.end(), 0);
  if (std::ssize(best) < length) std::ranges::make_heap(best, precedes);
  for (int64_t i = std::ssize(best); i < length; ++i) {
    if (!precedes(i, best[0])) continue;
    std::ranges::pop_heap(best, precedes);
    best.back() = i;
    std::ranges::push_heap(best, precedes);
  }
  std::ranges::sort(best, precedes);
}

}  // namespace

void compute(const Gather& gather, Inputs in, const Array& out) {
  const Lines lines(in[0].shape(), gather.axis, gather.axis + 1);
  const auto indices = checked(in[1], gather.axis, in[0].shape());
  with_size(lines.inner * size_of(out.type), [&, lines, indices](auto bytes) {
    const std::byte* from = first_byte(in[0]);
    std::byte* to = first_byte(out);
    for (int64_t outer = 0; outer < lines.outer; ++outer, from += lines.length * bytes) {
      for (const int64_t index : indices) {
        std::memcpy(to, from + from_start(index, lines.length) * bytes, bytes);
        to += bytes;
      }
    }
  });
}

void compute(const Scatter& scatter, Inputs in, const Array& out) {
  copy_elements(in[0], out);
  const Lines rows(out.shape(), 0, 1);
  const auto indices = checked(in[1], 0, out.shape());
  if (scatter.combine == Op::input) {
    return with_size(rows.inner * size_of(out.type), [&, rows, indices](auto bytes) {
      const std::byte* update = first_byte(in[2]);
      std::byte* to = first_byte(out);
      for (const int64_t index : indices) {
        std::memcpy(to + from_start(index, rows.length) * bytes, update, bytes);
        update += bytes;
      }
    });
  }
  with_element_type(out.type, [&]<class T>(std::type_identity<T>) {
    with_combination<T>(scatter.combine, [&](const auto& combine) {
      const T* update = in[2].origin<T>();
      for (const int64_t index : indices) {
        T* row = out.origin<T>() + from_start(index, rows.length) * rows.inner;
        for (int64_t i = 0; i < rows.inner; ++i) row[i] = static_cast<T>(combine(row[i], *update++));
      }
    });
  });
}

void compute(const NonZero& /*non_zero*/, Inputs in, const Array& out) {
  const int rank = in[0].layout.rank();
  const int64_t length = in[0].shape().back();
  const uint8_t* row = in[0].origin<uint8_t>();
  auto* next = out.origin<int64_t>();
  const int64_t* end = next + out.shape().count();
  for_each_position(in[0].shape().slice(0, rank - 1), [&](const Dims& at) {
    int64_t* first = next;
    // Every column is written down, and only a true one is kept, since a branch would mostly be guessed wrong.
    for (int64_t i = 0; i < length && next != end; ++i) {
      next[rank - 1] = i;
      next += row[i] != 0 ? rank : 0;
    }
    for (int axis = 0; axis < at.rank(); ++axis) {
      for (int64_t* found = first; found != next; found += rank) found[axis] = at[axis];
    }
    row += length;
  });
}

void compute(const Sort& sort, Inputs in, const Array& out) {
  const int64_t length = in[0].shape().back();
  const int64_t count = out.shape().back();
  with_element_type(in[0].type, [&]<class T>(std::type_identity<T>) {
    for (int64_t line = 0, lines = out.shape().count() / count; line < lines; ++line) {
      const T* x = in[0].origin<T>() + line * length;
      const auto precedes = [x, descending = sort.descending](int64_t i, int64_t j) {
        if (x[i] < x[j]) return !descending;
        if (x[j] < x[i]) return descending;
        const bool is_nan = std::isnan(static_cast<double>(x[i]));
        return is_nan == std::isnan(static_cast<double>(x[j])) ? i < j : is_nan == descending;
      };
      first_in_order({out.origin<int64_t>() + line * count, static_cast<size_t>(count)}, length, precedes);
    }
  });
}

}  // namespace tercel::reference

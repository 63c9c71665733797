// The primitives that take or give positions.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "backends/reference/arithmetic.hpp"
#include "backends/reference/compute.hpp"
#include "base/error.hpp"

namespace tercel::reference {
namespace {

// Counts indices from the start of an axis, and throws for one that lies outside.
class Axis {
 public:
  Axis(const Dims& shape, int axis) : shape_(shape), axis_(axis), size_(shape[axis]) {}

  int64_t operator()(int64_t index) const {
    if (static_cast<uint64_t>(index) < static_cast<uint64_t>(size_)) [[likely]]
      return index;
    if (index >= 0 || index < -size_) refuse(index, axis_, shape_);
    return index + size_;
  }

 private:
  [[noreturn]] static void refuse(int64_t index, int axis, const Dims& shape) {
    invalid_argument("the index ", index, " is out of range for axis ", axis, " of ", shape);
  }

  const Dims& shape_;
  int axis_;
  int64_t size_;
};

std::span<const int64_t> list_of(const Array& x) {
  return {x.origin<int64_t>(), static_cast<size_t>(x.shape().count())};
}

// Calls `work` with `bytes`, as a constant if it is a register's size: copying those then takes no call.
template <class Work>
void with_size(int64_t bytes, const Work& work) {
  if (bytes == 4) return work(std::integral_constant<int64_t, 4>());
  if (bytes == 8) return work(std::integral_constant<int64_t, 8>());
  if (bytes == 16) return work(std::integral_constant<int64_t, 16>());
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

void gather_elements(int axis, const Lines& lines, Inputs in, const Array& out) {
  with_size(size_of(out.type), [&, lines](auto bytes) {
    const Axis place(in[0].shape(), axis);
    const int64_t count = out.shape()[axis] * lines.inner;
    const int64_t* indices = in[1].origin<int64_t>();
    const std::byte* from = first_byte(in[0]);
    std::byte* to = first_byte(out);
    for (int64_t outer = 0; outer < lines.outer; ++outer, from += lines.length * lines.inner * bytes) {
      const int64_t* end = indices + count;
      for (; lines.inner == 1 && indices != end; to += bytes) std::memcpy(to, from + place(*indices++) * bytes, bytes);
      while (indices != end) {
        for (int64_t i = 0; i < lines.inner; ++i, to += bytes)
          std::memcpy(to, from + (place(*indices++) * lines.inner + i) * bytes, bytes);
      }
    }
  });
}

}  // namespace

// The table may lie at any alignment.
void compute(const Gather& gather, Inputs in, const Array& out) {
  const Lines lines(in[0].shape(), gather.axis, gather.axis + 1);
  if (gather.by_element) return gather_elements(gather.axis, lines, in, out);
  with_size(lines.inner * size_of(out.type), [&, lines](auto bytes) {
    const Axis place(in[0].shape(), gather.axis);
    const auto indices = list_of(in[1]);
    const std::byte* from = first_byte(in[0]);
    std::byte* to = first_byte(out);
    for (int64_t outer = 0; outer < lines.outer; ++outer, from += lines.length * bytes) {
      for (const int64_t index : indices) {
        std::memcpy(to, from + place(index) * bytes, bytes);
        to += bytes;
      }
    }
  });
}

void compute(const Scatter& scatter, Inputs in, const Array& out) {
  copy_elements(in[0], out);
  const Lines rows(out.shape(), 0, 1);
  const Axis place(out.shape(), 0);
  const auto indices = list_of(in[1]);
  if (scatter.combine == Op::input) {
    return with_size(rows.inner * size_of(out.type), [&, place, indices](auto bytes) {
      const std::byte* update = first_byte(in[2]);
      std::byte* to = first_byte(out);
      for (const int64_t index : indices) {
        std::memcpy(to + place(index) * bytes, update, bytes);
        update += bytes;
      }
    });
  }
  with_element_type(out.type, [&]<class T>(std::type_identity<T>) {
    with_combination<T>(scatter.combine, [&](const auto& combine) {
      const T* update = in[2].origin<T>();
      for (const int64_t index : indices) {
        T* row = out.origin<T>() + place(index) * rows.inner;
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

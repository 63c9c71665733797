#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "tercel/tensor.hpp"

namespace tercel {

// A map from coordinates to positions in a flat run of elements: offset + sum(coordinate * stride).
struct Strided {
  Dims shape;
  Dims strides;
  int64_t offset = 0;

  static Strided dense(const Dims& shape);
  int rank() const { return shape.rank(); }
  // Whether the elements follow each other in order, from `offset` on.
  bool is_dense() const;
  // Whether some element is met more than once through a stride of zero.
  bool repeats() const;
  int64_t position(const Dims& coordinates) const;
  // Axis i of the result is axis `order[i]`.
  Strided transposed(const Dims& order) const;
  // The same elements in the same order, on as few axes as can be: none for a single element.
  Strided coalesced() const;

  friend bool operator==(const Strided&, const Strided&) = default;
};

// `outer` picks elements from a dense array of `inner.shape`, and `inner` says where those really lie. Gives the two
// as one map, if one set of strides can express it.
std::optional<Strided> compose(const Strided& outer, const Strided& inner);

Dims permuted(const Dims& dims, const Dims& order);
Dims inverse(const Dims& order);

// Steps `coordinates` on, last axis fastest. Returns false, and zeros, after the last element of `shape`.
bool advance(Dims& coordinates, const Dims& shape);

// Elements in host memory; `data` is position 0 of `layout`.
struct Array {
  DType type = DType::float32;
  Strided layout;
  std::byte* data = nullptr;

  const Dims& shape() const { return layout.shape; }
  template <class T>
  T* origin() const {
    return reinterpret_cast<T*>(data) + layout.offset;
  }
};

// The two have one type and shape.
void copy_elements(const Array& from, const Array& to);

}  // namespace tercel

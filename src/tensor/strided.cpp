#include "tensor/strided.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "tensor/element.hpp"

namespace tercel {
namespace {

// The coordinates of element number `position` in a dense array of `shape`. The first may be out of range.
Dims digits(int64_t position, const Dims& shape) {
  Dims coordinates = shape;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    coordinates[axis] = axis > 0 ? position % shape[axis] : position;
    position /= shape[axis];
  }
  return coordinates;
}

}  // namespace

Strided Strided::dense(const Dims& shape) {
  Strided layout{shape, shape};
  int64_t stride = shape.count() > 0 ? 1 : 0;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    layout.strides[axis] = stride;
    stride *= shape[axis];
  }
  return layout;
}

bool Strided::is_dense() const {
  if (shape.count() == 0) return true;
  int64_t expected = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape[axis] > 1 && strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

bool Strided::repeats() const {
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] == 0) return true;
  }
  return false;
}

int64_t Strided::position(const Dims& coordinates) const {
  int64_t sum = offset;
  for (int axis = 0; axis < coordinates.rank(); ++axis) sum += coordinates[axis] * strides[axis];
  return sum;
}

Strided Strided::transposed(const Dims& order) const {
  return {permuted(shape, order), permuted(strides, order), offset};
}

Strided Strided::coalesced() const {
  Strided result{.offset = offset};
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] == 1) continue;
    if (result.rank() > 0 && result.strides.back() == strides[axis] * shape[axis]) {
      result.shape.back() *= shape[axis];
      result.strides.back() = strides[axis];
    } else {
      result.shape.push_back(shape[axis]);
      result.strides.push_back(strides[axis]);
    }
  }
  return result;
}

// Each stride of `outer` is a fixed step in the coordinates of `inner`. The two maps combine linearly as long as no sum
// of such steps leaves an axis's range and carries into the next.
std::optional<Strided> compose(const Strided& outer, const Strided& inner) {
  if (outer.shape.count() == 0 || inner.shape.count() == 0) return Strided::dense(outer.shape);
  const Strided target = inner.coalesced();
  Dims least = digits(outer.offset, target.shape);
  Dims most = least;
  Strided result{outer.shape, Dims::filled(outer.rank(), 0), target.position(least)};
  for (int axis = 0; axis < outer.rank(); ++axis) {
    if (outer.shape[axis] == 1) continue;
    const int64_t direction = outer.strides[axis] < 0 ? -1 : 1;
    const Dims step = digits(std::abs(outer.strides[axis]), target.shape);
    for (int i = 0; i < target.rank(); ++i) {
      (direction < 0 ? least : most)[i] += direction * step[i] * (outer.shape[axis] - 1);
      result.strides[axis] += direction * step[i] * target.strides[i];
      if (least[i] < 0 || most[i] >= target.shape[i]) return std::nullopt;
    }
  }
  return result;
}

Dims permuted(const Dims& dims, const Dims& order) {
  Dims result = order;
  for (int64_t& value : result) value = dims[value];
  return result;
}

Dims inverse(const Dims& order) {
  Dims result = order;
  for (int axis = 0; axis < order.rank(); ++axis) result[order[axis]] = axis;
  return result;
}

bool advance(Dims& coordinates, const Dims& shape) {
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (++coordinates[axis] < shape[axis]) return true;
    coordinates[axis] = 0;
  }
  return false;
}

void copy_elements(const Array& from, const Array& to) {
  const int64_t count = from.shape().count();
  if (count == 0) return;
  with_element_type(from.type, [&]<class T>(std::type_identity<T>) {
    if (from.layout.is_dense() && to.layout.is_dense()) {
      std::memcpy(to.origin<T>(), from.origin<T>(), count * sizeof(T));
      return;
    }
    int last = from.layout.rank() - 1;
    while (from.shape()[last] == 1) --last;
    const Dims outer = from.shape().slice(0, last);
    const int64_t length = from.shape()[last];
    const int64_t source_step = from.layout.strides[last];
    const int64_t target_step = to.layout.strides[last];
    Dims at = Dims::filled(last, 0);
    do {
      const T* source = reinterpret_cast<const T*>(from.data) + from.layout.position(at);
      T* target = reinterpret_cast<T*>(to.data) + to.layout.position(at);
      if (source_step == 1 && target_step == 1 && length > 8) {
        std::copy_n(source, length, target);
      } else {
        for (int64_t i = 0; i < length; ++i) target[i * target_step] = source[i * source_step];
      }
    } while (advance(at, outer));
  });
}

}  // namespace tercel

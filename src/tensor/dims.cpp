#include "tercel/dims.hpp"

#include <ostream>

#include "base/arithmetic.hpp"

namespace tercel {
namespace {

void check_rank(int64_t rank) {
  if (rank > max_rank) unsupported("a rank of ", rank, " is above the limit of ", max_rank);
}

}  // namespace

Dims::Dims(std::span<const int64_t> values) : rank_(static_cast<int>(values.size())) {
  check_rank(std::ssize(values));
  for (int axis = 0; axis < max_rank; ++axis) values_[axis] = axis < rank_ ? values[axis] : 0;
}

Dims Dims::filled(int rank, int64_t value) {
  Dims dims;
  check_rank(rank);
  dims.rank_ = std::max(rank, 0);
  dims.values_.fill(value);
  return dims;
}

void Dims::insert(int axis, int64_t value) {
  check_rank(rank_ + 1);
  std::copy_backward(begin() + axis, end(), end() + 1);
  values_[axis] = value;
  ++rank_;
}

void Dims::erase(int axis) {
  std::copy(begin() + axis + 1, end(), begin() + axis);
  --rank_;
}

int64_t Dims::count() const {
  // Zeros are left out of the product, so that strides of an empty shape cannot overflow either.
  int64_t product = 1;
  int64_t least = 1;
  bool overflows = false;
  for (const int64_t size : *this) {
    least = std::min(least, size);
    overflows |= __builtin_mul_overflow(product, std::max<int64_t>(size, 1), &product);
  }
  if (least < 0 || overflows) invalid_argument("the shape ", *this, least < 0 ? " has a negative size" : " overflows");
  return product * least;
}

std::ostream& operator<<(std::ostream& stream, const Dims& dims) {
  stream << '[';
  for (int axis = 0; axis < dims.rank(); ++axis) stream << (axis > 0 ? "," : "") << dims[axis];
  return stream << ']';
}

}  // namespace tercel

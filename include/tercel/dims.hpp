#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <span>

namespace [[gnu::visibility("default")]] tercel {

inline constexpr int max_rank = 8;

// One number an axis: a shape, strides, coordinates or a permutation. It never allocates; growing past `max_rank`
// throws.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  explicit Dims(std::span<const int64_t> values);
  static Dims filled(int rank, int64_t value);

  int rank() const { return rank_; }
  int64_t& operator[](int64_t axis) { return values_[axis]; }
  int64_t operator[](int64_t axis) const { return values_[axis]; }
  int64_t& back() { return values_[rank_ - 1]; }
  int64_t back() const { return values_[rank_ - 1]; }
  int64_t* begin() { return values_.data(); }
  int64_t* end() { return begin() + rank_; }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return begin() + rank_; }

  void push_back(int64_t value) { rank_ < max_rank ? void(values_[rank_++] = value) : insert(rank_, value); }
  void insert(int axis, int64_t value);
  void erase(int axis);
  // Axes `first` up to, but without, `last`.
  Dims slice(int first, int last) const { return Dims(std::span(begin() + first, begin() + last)); }
  // The number of elements in this shape. Throws if a size is negative or the product overflows.
  int64_t count() const;

  friend bool operator==(const Dims& a, const Dims& b) {
    bool same = a.rank_ == b.rank_;
    for (int axis = 0; same && axis < a.rank_; ++axis) same = a[axis] == b[axis];
    return same;
  }

 private:
  std::array<int64_t, max_rank> values_{};
  int rank_ = 0;
};

// Writes "[1,3,224,224]".
std::ostream& operator<<(std::ostream& stream, const Dims& dims);

}  // namespace tercel

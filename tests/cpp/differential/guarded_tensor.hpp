#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "support/random.hpp"
#include "tercel/tensor.hpp"

namespace tercel::test {

// A caller's tensor, at times with odd strides, that touches a page which faults on any access. The bytes round and
// between its elements read as NaN. On another device than the host, there are only those bytes.
class GuardedTensor {
 public:
  // Of the type and shape of `like`, and filled with NaN.
  GuardedTensor(const Tensor& like, Random& random, Device device = Device::cpu());

  const Tensor& tensor() const { return tensor_; }
  // From now on, writes fault.
  void freeze(const Tensor& values) const;
  // Fills the elements with NaN again, and tells whether all other bytes were left alone.
  bool wipe() const;

 private:
  std::span<std::byte> accessible_;
  // All the accessible bytes.
  Tensor whole_;
  Tensor tensor_;
};

}  // namespace tercel::test

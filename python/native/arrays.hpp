// NumPy arrays as tensors, and tensors as NumPy arrays. Every function needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include "tercel/tercel.hpp"

namespace tercel::python {

namespace nb = nanobind;

// Call this once, before the others.
void import_numpy();
nb::object numpy_type(DType type);

// A tensor over an array's own memory. Copies of `tensor` do not keep that alive, so they need no GIL, and must not be
// read once `array` is gone.
struct BorrowedArray {
  nb::object array;
  Tensor tensor;
};

// Takes an array with any strides, or a NumPy scalar.
BorrowedArray borrow_array(nb::handle value);

// The memory of `value` if it is an aligned array just like `tensor`, which is dense. Otherwise there is no data.
HostMemory memory_if_like(nb::handle value, const Tensor& tensor);

// These take dense tensors. The first keeps the tensor's storage alive, unless a copy is cheaper.
nb::object shared_array(const Tensor& tensor);
nb::object copied_array(const Tensor& tensor);

}  // namespace tercel::python

// NumPy arrays as tensors, and tensors as NumPy arrays. Every function needs the GIL.
#pragma once

#include "casters.hpp"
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

// Takes an array with any strides, a NumPy scalar, or a DLPack tensor on the host.
BorrowedArray borrow_array(nb::handle value);
// Likewise, for one that is to be written.
BorrowedArray borrow_target(nb::handle value);
// Makes an array of a list or a tuple, with NumPy's choice of type if none is given. Anything else stays.
nb::object array_if_list(nb::handle value, std::optional<DType> type);

// The memory of `value` if it is an aligned array just like `tensor`, which is dense. Otherwise there is no data.
HostMemory memory_if_like(nb::handle value, const Tensor& tensor);

// These take dense tensors. The first keeps the tensor's storage alive, and is a copy only of a device's.
nb::object viewing_array(const Tensor& tensor);
nb::object copied_array(const Tensor& tensor);
// Whichever of the two is cheaper.
nb::object shared_array(const Tensor& tensor);

}  // namespace tercel::python

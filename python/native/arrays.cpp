// NumPy's C API is used because it takes a fraction of the time of the buffer protocol or DLPack.
#include "arrays.hpp"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <cstring>
#include <string>

namespace tercel::python {
namespace {

struct NumpyType {
  DType type;
  char kind;
  int number;
};

constexpr std::array<NumpyType, 12> numpy_types{{
    {DType::float32, 'f', NPY_FLOAT32},
    {DType::float16, 'f', NPY_FLOAT16},
    {DType::float64, 'f', NPY_FLOAT64},
    {DType::int8, 'i', NPY_INT8},
    {DType::uint8, 'u', NPY_UINT8},
    {DType::int16, 'i', NPY_INT16},
    {DType::uint16, 'u', NPY_UINT16},
    {DType::int32, 'i', NPY_INT32},
    {DType::uint32, 'u', NPY_UINT32},
    {DType::int64, 'i', NPY_INT64},
    {DType::uint64, 'u', NPY_UINT64},
    {DType::boolean, 'b', NPY_BOOL},
}};

// NumPy itself lacks these.
bool is_coded(DType type) { return type > DType::boolean; }

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

nb::object checked(PyObject* created) {
  if (created == nullptr) throw nb::python_error();
  return nb::steal(created);
}

// By kind and size, since NumPy has two numbers for int64.
DType element_type(nb::handle value) {
  PyArrayObject* array = as_array(value);
  for (const NumpyType& known : numpy_types) {
    const bool matches = known.kind == PyArray_DESCR(array)->kind && size_of(known.type) == PyArray_ITEMSIZE(array);
    if (matches && PyArray_ISNOTSWAPPED(array)) return known.type;
  }
  const std::string name = nb::str(nb::handle(reinterpret_cast<PyObject*>(PyArray_DESCR(array)))).c_str();
  for (int code = static_cast<int>(DType::bfloat16); code <= static_cast<int>(DType::uint2); ++code) {
    if (name_of(static_cast<DType>(code)) == name) return static_cast<DType>(code);
  }
  throw Error(ErrorKind::invalid_argument, "arrays of type " + name + " are not supported; convert it with astype");
}

// Calls `convert`. An exception of Python's that blames the argument becomes an Error.
template <class Convert>
nb::object converted(nb::handle value, const Convert& convert) {
  try {
    return convert();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError)) throw;
    throw Error(ErrorKind::invalid_argument, std::string("cannot read this ") + nb::inst_name(value).c_str() + ": " +
                                                 nb::cast<std::string>(nb::str(error.value())));
  }
}

nb::object to_array(nb::handle value) {
  if (PyArray_Check(value.ptr())) return nb::borrow(value);
  if (PyArray_IsScalar(value.ptr(), Generic)) return checked(PyArray_FromScalar(value.ptr(), nullptr));
  if (nb::hasattr(value, "__dlpack__")) {
    return converted(value, [&] { return nb::module_::import_("numpy").attr("from_dlpack")(value); });
  }
  throw Error(ErrorKind::invalid_argument, std::string("expected a NumPy array, got ") + nb::inst_name(value).c_str());
}

int type_number(DType type) {
  if (is_coded(type)) return nb::cast<int>(numpy_type(type).attr("num"));
  return std::ranges::find(numpy_types, type, &NumpyType::type)->number;
}

int64_t dense_bytes(const Tensor& tensor) { return tensor.shape().count() * size_of(tensor.type()); }

// With memory of its own if `data` is null.
nb::object new_array(const Tensor& like, void* data) {
  return checked(PyArray_New(&PyArray_Type, like.shape().rank(), like.shape().begin(), type_number(like.type()),
                             nullptr, data, 0, data ? NPY_ARRAY_CARRAY : 0, nullptr));
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

nb::object numpy_type(DType type) {
  if (is_coded(type)) nb::module_::import_("ml_dtypes");  // which teaches NumPy their names
  return nb::module_::import_("numpy").attr("dtype")(std::string(name_of(type)).c_str());
}

BorrowedArray borrow_array(nb::handle value) {
  nb::object object = to_array(value);
  PyArrayObject* array = as_array(object);
  const auto rank = static_cast<size_t>(PyArray_NDIM(array));
  TensorDesc desc{.type = element_type(object), .shape = Dims(std::span(PyArray_DIMS(array), rank))};
  int64_t bytes = PyArray_NBYTES(array);
  if (!PyArray_IS_C_CONTIGUOUS(array)) {
    desc.strides = Dims(std::span(PyArray_STRIDES(array), rank));
    for (int axis = 0; axis < desc.shape.rank(); ++axis) {
      desc.offset -= std::min<int64_t>(desc.strides[axis], 0) * (desc.shape[axis] - 1);
    }
    bytes = desc.storage_bytes();
  }
  HostMemory memory{PyArray_BYTES(array) - desc.offset, static_cast<size_t>(bytes)};
  return {std::move(object), Tensor::import(Device::cpu(), std::move(desc), std::move(memory))};
}

BorrowedArray borrow_target(nb::handle value) {
  BorrowedArray borrowed = borrow_array(value);
  if (PyArray_IsScalar(value.ptr(), Generic) || !PyArray_ISWRITEABLE(as_array(borrowed.array))) {
    throw Error(ErrorKind::invalid_argument, "the array is read-only");
  }
  return borrowed;
}

nb::object array_if_list(nb::handle value, std::optional<DType> type) {
  if (!PyList_Check(value.ptr()) && !PyTuple_Check(value.ptr())) return nb::borrow(value);
  return converted(value, [&] {
    return checked(
        PyArray_FromAny(value.ptr(), type ? PyArray_DescrFromType(type_number(*type)) : nullptr, 0, 0, 0, nullptr));
  });
}

HostMemory memory_if_like(nb::handle value, const Tensor& tensor) {
  PyArrayObject* array = as_array(value);
  if (!PyArray_Check(value.ptr()) || !PyArray_ISCARRAY_RO(array) || PyArray_TYPE(array) != type_number(tensor.type())) {
    return {};
  }
  if (!std::ranges::equal(std::span(PyArray_DIMS(array), PyArray_NDIM(array)), tensor.shape())) return {};
  return {PyArray_DATA(array), static_cast<size_t>(dense_bytes(tensor))};
}

nb::object shared_array(const Tensor& tensor) {
  constexpr int64_t most_copied_bytes = 4096;
  return dense_bytes(tensor) <= most_copied_bytes ? copied_array(tensor) : viewing_array(tensor);
}

nb::object viewing_array(const Tensor& tensor) {
  if (!tensor.device().is_host()) return copied_array(tensor);
  nb::object array = new_array(tensor, tensor.native_handle());
  nb::capsule owner(new Tensor(tensor), [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  if (PyArray_SetBaseObject(as_array(array), owner.release().ptr()) < 0) throw nb::python_error();
  return array;
}

nb::object copied_array(const Tensor& tensor) {
  nb::object array = new_array(tensor, nullptr);
  if (tensor.device().is_host()) {
    std::memcpy(PyArray_DATA(as_array(array)), tensor.native_handle(), dense_bytes(tensor));
  } else {
    copy(tensor, borrow_array(array).tensor);
  }
  return array;
}

}  // namespace tercel::python

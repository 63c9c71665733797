#include "support/tensors.hpp"

#include <algorithm>
#include <cmath>

#include "tensor/element.hpp"
#include "tensor/strided.hpp"

namespace tercel::test {
namespace {

double tolerance_for(DType type, const Numbers& expected, double relative_tolerance) {
  double range = 1;
  for (const double value : expected) range = std::isfinite(value) ? std::max(range, std::abs(value)) : range;
  return type == DType::float32 ? relative_tolerance * range : 0;
}

}  // namespace

Tensor tensor_of(const Dims& shape, const Numbers& values, DType type) {
  EXPECT_EQ(std::ssize(values), shape.count());
  Tensor tensor(Device::cpu(), {.type = type, .shape = shape});
  with_element_type(type, [&]<class T>(std::type_identity<T>) {
    T* elements = static_cast<T*>(tensor.native_handle());
    for (int64_t i = 0; i < shape.count(); ++i) elements[i] = static_cast<T>(values.at(i));
  });
  return tensor;
}

Tensor random_tensor(Random& random, const Dims& shape, double low, double high) {
  Numbers values(shape.count());
  for (double& value : values) value = random.real(low, high);
  return tensor_of(shape, values);
}

Numbers values_of(const Tensor& tensor) {
  const Tensor dense(Device::cpu(), {.type = tensor.type(), .shape = tensor.shape()});
  copy(tensor, dense);
  return with_element_type(tensor.type(), [&]<class T>(std::type_identity<T>) {
    const T* elements = static_cast<const T*>(dense.native_handle());
    return Numbers(elements, elements + tensor.shape().count());
  });
}

testing::AssertionResult agree(const Tensor& actual, const Tensor& expected, double relative_tolerance) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return testing::AssertionFailure() << "expected " << expected.type() << expected.shape() << ", got "
                                       << actual.type() << actual.shape();
  }
  const Numbers got = values_of(actual);
  const Numbers wanted = values_of(expected);
  const double tolerance = tolerance_for(expected.type(), wanted, relative_tolerance);
  testing::Message examples;
  int64_t wrong = 0;
  Dims at = Dims::filled(actual.shape().rank(), 0);
  for (size_t i = 0; i < got.size(); ++i, advance(at, actual.shape())) {
    const bool is_same = got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]));
    if (is_same || std::abs(got[i] - wanted[i]) <= tolerance) continue;
    if (++wrong <= 5) examples << "\n  at " << at << ": expected " << wanted[i] << ", got " << got[i];
  }
  if (wrong == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << wrong << " elements of " << actual.type() << actual.shape()
                                     << " are off by more than " << tolerance << examples;
}

}  // namespace tercel::test

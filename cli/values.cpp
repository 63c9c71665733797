#include "values.hpp"

#include <cmath>
#include <limits>

#include "base/error.hpp"
#include "tensor/element.hpp"

namespace tercel::cli {

void expect_plain(DType type) {
  if (is_coded(type)) unsupported("the command takes no input or output of ", type, "; the C++ and Python APIs do");
}

std::vector<double> values_of(const Tensor& tensor) {
  expect_plain(tensor.type());
  const Mapping mapping = tensor.map(Access::read);
  return with_element_type(tensor.type(), [&]<class T>(std::type_identity<T>) {
    return std::vector<double>(mapping.data<T>(), mapping.data<T>() + tensor.shape().count());
  });
}

std::vector<double> real_values_of(const Tensor& tensor) {
  std::vector<double> values = values_of(tensor);
  const auto& [scales, zero_points, axis] = tensor.desc().quantization;
  if (scales.empty() || is_float(tensor.type())) return values;
  if (scales.size() > 1 && (axis >= tensor.shape().rank() || tensor.shape()[axis] != std::ssize(scales))) {
    invalid_model("an output's ", scales.size(), " scales do not fit axis ", axis, " of ", tensor.shape());
  }
  const int64_t run = scales.size() > 1 ? tensor.shape().slice(axis + 1, tensor.shape().rank()).count() : 1;
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t channel = i / run % scales.size();
    values[i] = scales[channel] * (values[i] - static_cast<double>(zero_points.at(channel)));
  }
  return values;
}

Tensor tensor_of(DType type, const Dims& shape, std::span<const double> values) {
  expect_plain(type);
  Tensor tensor(Device::cpu(), {.type = type, .shape = shape});
  const Mapping mapping = tensor.map(Access::write);
  with_element_type(type, [&]<class T>(std::type_identity<T>) {
    std::ranges::transform(values, mapping.data<T>(), [](double value) {
      if constexpr (std::is_integral_v<T>) {
        using Limits = std::numeric_limits<T>;
        if (value >= static_cast<double>(Limits::max())) return Limits::max();
        value = std::nearbyint(std::max<double>(value, Limits::min()));
      }
      return static_cast<T>(value);
    });
  });
  return tensor;
}

}  // namespace tercel::cli

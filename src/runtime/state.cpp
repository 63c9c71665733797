#include "runtime/state.hpp"

#include <utility>

#include "tensor/buffer.hpp"

namespace tercel {

StateCell::StateCell(Device device, const Tensor& initial) : initial_(copy_of(initial, device)) { reset(); }

void StateCell::exchange(Tensor& next) {
  if (value_ && next.type() == value_.type() && next.shape() == value_.shape()) {
    TensorInternals::swap_storage(value_, next);
    return;
  }
  std::swap(value_, next);
  layout_ = Strided::dense(value_.shape());
}

void StateCell::reset() {
  Tensor fresh = copy_of(initial_, initial_.device());
  exchange(fresh);
}

Tensor copy_of(const Tensor& tensor, Device device) {
  const Tensor result(device, {.type = tensor.type(),
                               .shape = tensor.shape(),
                               .layout = tensor.desc().layout,
                               .quantization = tensor.desc().quantization});
  copy(tensor, result);
  return result;
}

Tensor tensor_of(const Constant& constant) {
  const Constant::Elements elements = constant.elements();
  const TensorDesc desc{.type = constant.type(), .shape = constant.shape()};
  const auto bytes = static_cast<size_t>(desc.storage_bytes());
  return Tensor::import(Device::cpu(), desc, {const_cast<std::byte*>(elements.get()), bytes, elements});
}

Tensor zeros(DType type, const Dims& shape) {
  static int64_t zero = 0;
  return Tensor::import(Device::cpu(), {.type = type, .shape = shape, .strides = Dims::filled(shape.rank(), 0)},
                        {&zero, sizeof zero});
}

}  // namespace tercel

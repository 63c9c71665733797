#include "tercel/tensor.hpp"

#include <utility>

#include "base/budget.hpp"
#include "base/error.hpp"
#include "tensor/buffer.hpp"
#include "tensor/descriptor.hpp"

namespace tercel {
namespace {

// For what may find the heap full.
template <class Work>
auto allocating(const Work& work) {
  return within(Budget::current(), work);
}

template <class Memory>
Tensor imported(Device device, TensorDesc desc, Memory memory) {
  Tensor tensor = Tensor::deferred(device, std::move(desc));
  tensor.replace_storage(std::move(memory));
  return tensor;
}

}  // namespace

Tensor::Tensor(std::shared_ptr<Buffer> buffer, TensorDesc desc)
    : buffer_(std::move(buffer)), desc_(completed(std::move(desc))) {}

Tensor::Tensor(Device device, TensorDesc desc, std::shared_ptr<Allocator> allocator)
    : Tensor(deferred(device, std::move(desc), std::move(allocator))) {
  allocate();
}

Tensor Tensor::deferred(Device device, TensorDesc desc, std::shared_ptr<Allocator> allocator) {
  auto buffer =
      allocating([&] { return std::make_shared<Buffer>(device, desc.storage_bytes(), std::move(allocator)); });
  return {std::move(buffer), std::move(desc)};
}

Tensor Tensor::import(Device device, TensorDesc desc, HostMemory memory) {
  return imported(device, std::move(desc), std::move(memory));
}

Tensor Tensor::import(Device device, TensorDesc desc, OpenClBuffer memory) {
  return imported(device, std::move(desc), memory);
}

Tensor Tensor::import(Device device, TensorDesc desc, DmaBuf memory) {
  return imported(device, std::move(desc), memory);
}

Buffer& Tensor::buffer() const {
  if (!buffer_) invalid_argument("the Tensor object holds no tensor");
  return *buffer_;
}

Device Tensor::device() const { return buffer().device(); }
bool Tensor::has_storage() const { return buffer_ && buffer_->has_storage(); }
void Tensor::allocate() {
  allocating([&] { buffer().allocate(); });
}
void Tensor::replace_storage(HostMemory memory) {
  allocating([&] { buffer().replace(std::move(memory), size_of(type())); });
}
void Tensor::replace_storage(OpenClBuffer memory) {
  allocating([&] { buffer().replace(memory); });
}
void Tensor::replace_storage(DmaBuf memory) {
  allocating([&] { buffer().replace(memory); });
}
void* Tensor::native_handle() const { return buffer().native_handle(); }

Tensor Tensor::sub_tensor(const Dims& origin, const Dims& shape) const {
  buffer();
  bool inside = origin.rank() == desc_.shape.rank() && shape.rank() == origin.rank();
  for (int axis = 0; inside && axis < shape.rank(); ++axis) {
    inside = origin[axis] >= 0 && shape[axis] >= 0 && origin[axis] <= desc_.shape[axis] - shape[axis];
  }
  if (!inside) {
    invalid_argument("the sub-tensor of shape ", shape, " at ", origin, " is out of range for the shape ", desc_.shape);
  }
  TensorDesc desc = allocating([&] { return desc_; });
  desc.shape = shape;
  if (shape.count() > 0) desc.offset = desc_.byte_offset(origin);
  const int axis = desc.quantization.axis;
  const auto narrow = [&](auto& per_channel) {
    if (axis < 0 || axis >= shape.rank() || per_channel.size() < 2) return;
    if (std::ssize(per_channel) != desc_.shape[axis]) invalid_argument("the quantization does not fit the shape");
    per_channel.erase(per_channel.begin(), per_channel.begin() + origin[axis]);
    per_channel.resize(shape[axis]);
  };
  narrow(desc.quantization.scales);
  narrow(desc.quantization.zero_points);
  return {buffer_, std::move(desc)};
}

Mapping Tensor::map(Access access) const { return map_async(access).wait(); }
PendingMapping Tensor::map_async(Access access) const {
  return allocating([&] { return PendingMapping({*this, access}); });
}

Array TensorInternals::array(const Tensor& tensor) {
  return {tensor.type(), element_layout(tensor.desc()), tensor.buffer().data()};
}

void TensorInternals::recycle(Tensor& tensor, const Device& device, DType type, const Dims& shape, Layout layout,
                              const Quantization& quantization) {
  const bool is_ours = tensor.buffer_.use_count() == 1 && tensor.type() == type;
  if (is_ours && tensor.shape() == shape) return;
  TensorDesc desc{.type = type, .shape = shape, .layout = layout};
  if (is_ours && desc.storage_bytes() <= tensor.buffer_->bytes()) {
    desc.quantization = std::move(tensor.desc_.quantization);
    tensor.desc_ = completed(std::move(desc));
  } else {
    desc.quantization = quantization;
    tensor = Tensor(device, std::move(desc));
  }
}

void copy(const Tensor& from, const Tensor& to) {
  if (from.type() != to.type() || from.shape() != to.shape()) {
    invalid_argument("cannot copy ", from.type(), from.shape(), " to ", to.type(), to.shape());
  }
  const auto side = [](const Tensor& tensor) {
    const Buffer& buffer = TensorInternals::buffer(tensor);
    if (buffer.accelerator() && buffer.is_mapped())
      invalid_argument("a tensor on ", buffer.device().name(), " is still mapped: unmap it before a copy");
    return buffer.accelerator();
  };
  allocating([&] { transfer(TensorInternals::array(from), side(from), TensorInternals::array(to), side(to)); });
}

}  // namespace tercel

#include <variant>

#include "c_api/handles.hpp"

using namespace tercel;
using namespace tercel::c_api;

struct tercel_mapping final : Handle {
  explicit tercel_mapping(PendingMapping begun) : pending(std::move(begun)) {}
  PendingMapping pending;
  std::optional<Mapping> mapping;
};

namespace {

class CallersAllocator : public Allocator {
 public:
  explicit CallersAllocator(const tercel_allocator& functions) : functions_(functions) {
    if (!functions.allocate || !functions.deallocate) invalid_argument("an allocator needs both of its functions");
  }
  void* allocate(size_t bytes, size_t alignment) override {
    return functions_.allocate(functions_.context, bytes, alignment);
  }
  void deallocate(void* data, size_t bytes, size_t alignment) noexcept override {
    functions_.deallocate(functions_.context, data, bytes, alignment);
  }

 private:
  tercel_allocator functions_;
};

const Tensor& tensor_of(const tercel_tensor* handle) { return *required(handle, "tensor").tensor; }

Tensor deferred(const tercel_device* device, const tercel_desc* desc, const tercel_allocator* allocator) {
  return Tensor::deferred(device ? device->device : Device::cpu(), from_c(required(desc, "desc")),
                          allocator ? std::make_shared<CallersAllocator>(*allocator) : nullptr);
}

using Memory = std::variant<HostMemory, OpenClBuffer, DmaBuf>;

// From here on, its `release` is bound to be called.
Memory adopted(const tercel_memory* given) {
  const tercel_memory& memory = required(given, "memory");
  switch (memory.kind) {
    case TERCEL_HOST_MEMORY:
      return HostMemory{memory.data, memory.bytes,
                        memory.release ? std::shared_ptr<void>(memory.context, memory.release) : nullptr};
    case TERCEL_OPENCL_BUFFER: return OpenClBuffer{memory.data};
    case TERCEL_DMA_BUF: return DmaBuf{memory.descriptor, memory.bytes};
    default: invalid_argument("there is no kind of memory ", memory.kind);
  }
}

Tensor with_storage(Tensor tensor, const Memory& memory) {
  std::visit([&](const auto& any) { tensor.replace_storage(any); }, memory);
  return tensor;
}

Tensor dense_like(const Tensor& tensor, const void* data, size_t bytes) {
  const TensorDesc desc{.type = tensor.type(), .shape = tensor.shape()};
  if (std::cmp_not_equal(bytes, desc.storage_bytes())) {
    invalid_argument(desc.type, desc.shape, " takes ", desc.storage_bytes(), " bytes, not ", bytes);
  }
  return Tensor::import(Device::cpu(), desc, HostMemory{const_cast<void*>(data), bytes});
}

bool is_type(tercel_type type) { return type >= 0 && type <= TERCEL_UINT2; }

}  // namespace

size_t tercel_type_size(tercel_type type) { return is_type(type) ? size_of(static_cast<DType>(type)) : 0; }

const char* tercel_type_name(tercel_type type) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals
  return is_type(type) ? name_of(static_cast<DType>(type)).data() : nullptr;
}

tercel_status tercel_tensor_create(const tercel_device* device, const tercel_desc* desc,
                                   const tercel_allocator* allocator, tercel_tensor** tensor) {
  return making(tensor, [&] {
    Tensor made = deferred(device, desc, allocator);
    made.allocate();
    return made;
  });
}

tercel_status tercel_tensor_create_deferred(const tercel_device* device, const tercel_desc* desc,
                                            const tercel_allocator* allocator, tercel_tensor** tensor) {
  return making(tensor, [&] { return deferred(device, desc, allocator); });
}

tercel_status tercel_tensor_import(const tercel_device* device, const tercel_desc* desc, const tercel_memory* memory,
                                   tercel_tensor** tensor) {
  return guarded([&] {
    const Memory storage = adopted(memory);
    tercel_tensor*& result = required(tensor, "tensor");
    result = new tercel_tensor(with_storage(deferred(device, desc, nullptr), storage));
  });
}

tercel_status tercel_tensor_share(const tercel_tensor* tensor, tercel_tensor** other) {
  return making(other, [&] { return tensor_of(tensor); });
}

tercel_status tercel_tensor_sub(const tercel_tensor* tensor, const tercel_dims* origin, const tercel_dims* shape,
                                tercel_tensor** box) {
  return making(box, [&] {
    return tensor_of(tensor).sub_tensor(from_c(required(origin, "origin")), from_c(required(shape, "shape")));
  });
}

tercel_status tercel_tensor_allocate(tercel_tensor* tensor) {
  return guarded([&] { required(tensor, "tensor").own.allocate(); });
}

tercel_status tercel_tensor_replace_storage(tercel_tensor* tensor, const tercel_memory* memory) {
  return guarded([&] {
    const Memory storage = adopted(memory);
    with_storage(tensor_of(tensor), storage);
  });
}

bool tercel_tensor_has_storage(const tercel_tensor* tensor) { return tensor && tensor->tensor->has_storage(); }

tercel_status tercel_tensor_desc(const tercel_tensor* tensor, tercel_desc* desc) {
  return giving(desc, [&] { return to_c(tensor_of(tensor).desc()); });
}

tercel_status tercel_tensor_device(const tercel_tensor* tensor, tercel_device** device) {
  return making(device, [&] { return tensor_of(tensor).device(); });
}

tercel_status tercel_tensor_native_handle(const tercel_tensor* tensor, void** handle) {
  return giving(handle, [&] { return tensor_of(tensor).native_handle(); });
}

tercel_status tercel_tensor_copy(const tercel_tensor* from, const tercel_tensor* to) {
  return guarded([&] { copy(tensor_of(from), tensor_of(to)); });
}

tercel_status tercel_tensor_read(const tercel_tensor* tensor, void* data, size_t bytes) {
  return guarded([&] { copy(tensor_of(tensor), dense_like(tensor_of(tensor), data, bytes)); });
}

tercel_status tercel_tensor_write(const tercel_tensor* tensor, const void* data, size_t bytes) {
  return guarded([&] { copy(dense_like(tensor_of(tensor), data, bytes), tensor_of(tensor)); });
}

tercel_status tercel_tensor_map(const tercel_tensor* tensor, tercel_access access, tercel_mapping** mapping) {
  return making(mapping, [&] { return tensor_of(tensor).map_async(enumerator(access, Access::read_write, "access")); });
}

tercel_status tercel_mapping_data(tercel_mapping* mapping, void** data) {
  return giving(data, [&] {
    if (!required(mapping, "mapping").mapping) mapping->mapping = mapping->pending.wait();
    return mapping->mapping->data<void>();
  });
}

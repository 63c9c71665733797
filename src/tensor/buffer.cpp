#include "tensor/buffer.hpp"

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "base/memory.hpp"

namespace tercel {

std::byte* Buffer::data() const {
  if (!has_storage_) invalid_argument("the tensor has no storage yet: call allocate or replace_storage");
  return static_cast<std::byte*>(memory_.data);
}

void* Buffer::native_handle() const { return device_storage_ ? device_storage_->handle : data(); }

std::shared_ptr<HostView> Buffer::host_view(Access access) const {
  data();
  return device_storage_ ? device_storage_->map(access) : nullptr;
}

void Buffer::allocate() {
  if (has_storage_) return;
  const int64_t bytes = std::max<int64_t>(bytes_, 1);
  if (allocator_) {
    const size_t alignment = accelerator() ? shared_page : cache_line;
    const auto size =
        static_cast<size_t>(accelerator() ? checked_multiply(ceil_div(bytes, cache_line), cache_line) : bytes);
    void* data = allocator_->allocate(size, alignment);
    if (data == nullptr) fail(ErrorKind::out_of_memory, "the caller's allocator has no ", size, " bytes");
    const auto give_back = [allocator = allocator_, size, alignment](void* used) {
      allocator->deallocate(used, size, alignment);
    };
    replace({data, size, std::shared_ptr<void>(data, give_back)}, 1);
  } else if (accelerator()) {
    hold(accelerator()->allocate(bytes));
  } else {
    const auto block = allocate_bytes(bytes_);
    replace({block.get(), static_cast<size_t>(bytes), block}, 1);
  }
}

void Buffer::check_replacement(size_t bytes) const {
  if (is_mapped()) invalid_argument("the tensor's storage cannot be replaced while it is mapped");
  if (bytes < static_cast<size_t>(bytes_)) {
    invalid_argument("the imported memory is too short: it has ", bytes, " bytes, and the tensor needs ", bytes_);
  }
}

Accelerator& Buffer::importer(const char* what) const {
  if (!accelerator()) invalid_argument("only an OpenCL device can import ", what, ", not ", device_.name());
  return *accelerator();
}

void Buffer::hold(std::shared_ptr<DeviceStorage> storage) {
  check_replacement(storage->bytes);
  memory_ = {storage->address, static_cast<size_t>(storage->bytes)};
  device_storage_ = std::move(storage);
  has_storage_ = true;
}

void Buffer::replace(HostMemory memory, int64_t alignment) {
  if (memory.data == nullptr && bytes_ > 0) invalid_argument("the imported pointer is null");
  check_replacement(memory.bytes);
  if (accelerator()) return hold(accelerator()->import(std::move(memory)));
  if (reinterpret_cast<uintptr_t>(memory.data) % alignment != 0) {
    invalid_argument("the imported pointer is not aligned to the element size of ", alignment, " bytes");
  }
  memory_ = std::move(memory);
  has_storage_ = true;
}

void Buffer::replace(OpenClBuffer memory) { hold(importer("a cl_mem").import(memory)); }

void Buffer::replace(DmaBuf memory) {
  check_replacement(memory.bytes);
  hold(importer("a dma-buf").import(memory));
}

}  // namespace tercel

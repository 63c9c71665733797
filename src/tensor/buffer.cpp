#include "tensor/buffer.hpp"

#include "base/error.hpp"
#include "base/memory.hpp"

namespace tercel {

std::byte* Buffer::data() const {
  if (!has_storage_) invalid_argument("the tensor has no storage yet: call allocate or replace_storage");
  return static_cast<std::byte*>(memory_.data);
}

void Buffer::allocate() {
  if (has_storage_) return;
  const auto size = static_cast<size_t>(std::max<int64_t>(bytes_, 1));
  std::shared_ptr<void> block;
  if (allocator_) {
    void* data = allocator_->allocate(size, cache_line);
    if (data == nullptr) fail(ErrorKind::out_of_memory, "the caller's allocator has no ", size, " bytes");
    block.reset(data, [allocator = allocator_, size](void* used) { allocator->deallocate(used, size, cache_line); });
  } else {
    block = allocate_bytes(bytes_);
  }
  memory_ = {block.get(), size, block};
  has_storage_ = true;
}

void Buffer::replace(HostMemory memory, int64_t alignment) {
  if (is_mapped()) invalid_argument("the tensor's storage cannot be replaced while it is mapped");
  if (memory.data == nullptr && bytes_ > 0) invalid_argument("the imported pointer is null");
  if (memory.bytes < static_cast<size_t>(bytes_)) {
    invalid_argument("the imported memory is too short: it has ", memory.bytes, " bytes, and the tensor needs ",
                     bytes_);
  }
  if (reinterpret_cast<uintptr_t>(memory.data) % alignment != 0) {
    invalid_argument("the imported pointer is not aligned to the element size of ", alignment, " bytes");
  }
  memory_ = std::move(memory);
  has_storage_ = true;
}

}  // namespace tercel

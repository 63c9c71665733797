#pragma once

#include <atomic>
#include <memory>

#include "tensor/accelerator.hpp"
#include "tensor/strided.hpp"
#include "tercel/tensor.hpp"

namespace tercel {

// The storage that a tensor shares with its copies and sub-tensors.
class Buffer {
 public:
  Buffer(Device device, int64_t bytes, std::shared_ptr<Allocator> allocator)
      : device_(std::move(device)), bytes_(bytes), allocator_(std::move(allocator)) {}

  const Device& device() const { return device_; }
  // Null on the host.
  Accelerator* accelerator() const;
  int64_t bytes() const { return bytes_; }
  bool has_storage() const { return has_storage_; }
  // A pointer, or the accelerator's address. Throws if there is no storage, as do the next two.
  std::byte* data() const;
  void* native_handle() const;
  // Null on the host.
  std::shared_ptr<HostView> host_view(Access access) const;
  void allocate();
  void replace(HostMemory memory, int64_t alignment);
  void replace(OpenClBuffer memory);
  void replace(DmaBuf memory);

  void begin_mapping() { ++mappings_; }
  void end_mapping() { --mappings_; }
  bool is_mapped() const { return mappings_ > 0; }

 private:
  void check_replacement(size_t bytes) const;
  Accelerator& importer(const char* what) const;
  void hold(std::shared_ptr<DeviceStorage> storage);

  Device device_;
  int64_t bytes_;
  std::shared_ptr<Allocator> allocator_;
  // Owned memory is held through its `owner` too, so letting go is one act for both kinds.
  HostMemory memory_;
  std::shared_ptr<DeviceStorage> device_storage_;
  bool has_storage_ = false;
  std::atomic<int> mappings_ = 0;
};

struct TensorInternals {
  // Null for the host.
  static Accelerator* accelerator(const Device& device) { return device.accelerator_.get(); }
  // Null for a single device that is built in.
  static const DeviceChoice* choice(const Device& device) { return device.choice_.get(); }
  static const Buffer& buffer(const Tensor& tensor) { return tensor.buffer(); }
  // Throws if the tensor has no storage.
  static Array array(const Tensor& tensor);
  // For two dense tensors of one type and shape.
  static void swap_storage(Tensor& a, Tensor& b) { a.buffer_.swap(b.buffer_); }
  // Makes `tensor` a dense one of this type and shape. It keeps its storage if that is large enough and not shared.
  static void recycle(Tensor& tensor, const Device& device, DType type, const Dims& shape, Layout layout,
                      const Quantization& quantization);
};

inline Accelerator* Buffer::accelerator() const { return TensorInternals::accelerator(device_); }

}  // namespace tercel

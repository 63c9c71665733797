// A device with memory of its own. Its storage has addresses that the host cannot follow, and that no other storage
// ever has, so plans and bindings add to and compare them as they do pointers.
#pragma once

#include <memory>
#include <string>

#include "base/memory.hpp"
#include "tensor/strided.hpp"
#include "tercel/tensor.hpp"

namespace tercel {

// Host memory that a device shares begins on such a page.
inline constexpr int64_t shared_page = 4096;
// An accelerator's kernels need each block of a frame to begin on a multiple of this.
inline constexpr int64_t device_alignment = 16;

// A storage, mapped for as long as this lives.
class HostView {
 public:
  virtual ~HostView() = default;
  // The first byte, once the host may touch it.
  virtual std::byte* wait() = 0;
};

class DeviceStorage {
 public:
  virtual ~DeviceStorage() = default;
  // Does not wait. Mappings at one time share a view.
  virtual std::shared_ptr<HostView> map(Access access) = 0;

  std::byte* address = nullptr;
  int64_t bytes = 0;
  void* handle = nullptr;
};

class SideQueue;

// Does its work in the order of the calls. Any thread may call any member.
class Accelerator {
 public:
  virtual ~Accelerator() = default;
  virtual const std::string& name() const = 0;
  // Its make and its driver, by which other processes know it too.
  virtual std::string identity() const = 0;

  virtual std::shared_ptr<DeviceStorage> allocate(int64_t bytes) = 0;
  // These share the memory, or throw.
  virtual std::shared_ptr<DeviceStorage> import(HostMemory memory) = 0;
  virtual std::shared_ptr<DeviceStorage> import(OpenClBuffer memory) = 0;
  virtual std::shared_ptr<DeviceStorage> import(DmaBuf memory) = 0;

  // These two do not wait, so `from` must stay as it is until `finish`.
  virtual void upload(const std::byte* from, std::byte* to, int64_t bytes) = 0;
  virtual void copy(const Array& from, const Array& to) = 0;
  // These two return once all work is done.
  virtual void download(const std::byte* from, std::byte* to, int64_t bytes) = 0;
  virtual void finish() = 0;
  // Lets the work so far begin.
  virtual void flush() = 0;
  virtual std::unique_ptr<SideQueue> side_queue() = 0;
};

// In all of these, a null accelerator stands for the host.
std::shared_ptr<std::byte> allocate_on(Accelerator* accelerator, int64_t bytes);

inline std::byte* reserve_on(Accelerator* accelerator, GrowingBlock& block, int64_t bytes) {
  if (block.holds(bytes)) return block.bytes().data();
  return block.grow(bytes, [&](int64_t size) { return allocate_on(accelerator, size); });
}

// `copy_elements` between any two devices. It is done on return.
void transfer(const Array& from, Accelerator* source, const Array& to, Accelerator* target);
// Sets every byte to 0xFF, which is NaN in every float type.
void poison_on(Accelerator* accelerator, std::span<std::byte> bytes);

inline Array array_of_bytes(std::byte* data, int64_t bytes) { return {DType::uint8, Strided::dense({bytes}), data}; }

}  // namespace tercel

#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "backends/opencl/programs.hpp"
#include "backends/opencl/schedules.hpp"
#include "tensor/accelerator.hpp"

namespace tercel::opencl {

class BufferView;
class Storage;

// A context with one in-order queue on one device, and the memory and the programs made for it.
class Context final : public Accelerator, public std::enable_shared_from_this<Context> {
 public:
  Context(std::string name, cl_device_id device, OwnedContext context, OwnedQueue queue);

  const std::string& name() const override { return name_; }
  // No other context in this process has, or had, this number.
  int64_t serial() const { return serial_; }
  const Properties& properties() const { return properties_; }
  cl_context handle() const { return context_.get(); }
  // The side queue that the calling thread uses, or else the context's own.
  cl_command_queue queue() const;
  Programs& programs() { return programs_; }
  Schedules& schedules() { return schedules_; }
  // All that was ever uploaded, downloaded or mapped.
  int64_t host_bytes() const { return host_bytes_; }

  std::shared_ptr<DeviceStorage> allocate(int64_t bytes) override;
  std::shared_ptr<DeviceStorage> import(HostMemory memory) override;
  std::shared_ptr<DeviceStorage> import(OpenClBuffer memory) override;
  std::shared_ptr<DeviceStorage> import(DmaBuf memory) override;
  // Memory that kernels only read, with these bytes in it.
  std::shared_ptr<const std::byte> constant(const void* data, int64_t bytes);
  // Memory that kernels may write too.
  std::shared_ptr<const std::byte> zeros(int64_t bytes);

  void upload(const std::byte* from, std::byte* to, int64_t bytes) override;
  void copy(const Array& from, const Array& to) override;
  void download(const std::byte* from, std::byte* to, int64_t bytes) override;
  void finish() override;
  void flush() override;
  std::unique_ptr<SideQueue> side_queue() override;
  std::string identity() const override { return properties_.identity; }

  struct Location {
    cl_mem buffer;
    int64_t offset;
  };
  Location locate(const std::byte* address) const;

 private:
  friend class Storage;
  friend class BufferView;
  OwnedMemory create(cl_mem_flags flags, int64_t bytes, const void* host);
  bool shares_host_memory();
  // As `queue`, but first sleeps until a side queue is idle.
  cl_command_queue queue_to_block_on();

  std::string name_;
  int64_t serial_;
  Properties properties_;
  OwnedContext context_;
  OwnedQueue queue_;
  Programs programs_;
  Schedules schedules_{properties_};
  std::atomic<int64_t> host_bytes_ = 0;
  std::once_flag host_trial_;
  bool shares_host_memory_ = false;

  // Guards what follows, and each storage's view.
  mutable std::recursive_mutex mutex_;
  // Sub-buffers are not among the first: they lie within their parents' addresses.
  std::map<const std::byte*, cl_mem> by_address_;
  std::map<cl_mem, std::weak_ptr<Storage>> by_handle_;
};

}  // namespace tercel::opencl

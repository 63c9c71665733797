// A context's memory: making it, importing it and mapping it.
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "backends/opencl/context.hpp"
#include "base/arithmetic.hpp"

namespace tercel::opencl {
namespace {

// From cl_arm_import_memory and cl_khr_external_memory_dma_buf, which older headers lack.
constexpr intptr_t arm_import_type = 0x40B2;
constexpr intptr_t arm_import_host = 0x40B3;
constexpr intptr_t arm_import_dma_buf = 0x40B4;
constexpr cl_ulong external_dma_buf = 0x2067;
using ImportArm = cl_mem (*)(cl_context, cl_mem_flags, const intptr_t*, void*, size_t, cl_int*);
using CreateWithProperties = cl_mem (*)(cl_context, const cl_ulong*, cl_mem_flags, size_t, void*, cl_int*);
using HandOver = cl_int (*)(cl_command_queue, cl_uint, const cl_mem*, cl_uint, const cl_event*, cl_event*);

template <class Function>
Function extension_function(const Properties& device, const char* name) {
  void* address = api().clGetExtensionFunctionAddressForPlatform(device.platform, name);
  if (address == nullptr) address = dlsym(api().library, name);
  if (address == nullptr) fail(ErrorKind::device, "the OpenCL driver lacks ", name);
  return reinterpret_cast<Function>(address);
}

OwnedMemory import_arm(const Context& context, intptr_t type, void* memory, size_t bytes) {
  const std::array<intptr_t, 3> properties{arm_import_type, type, 0};
  return OwnedMemory(checked("import memory", extension_function<ImportArm>(context.properties(), "clImportMemoryARM"),
                             context.handle(), CL_MEM_READ_WRITE, properties.data(), memory, bytes));
}

// Above every pointer, and never given out again: a kernel whose addresses are as before has the same buffers.
std::byte* new_address(int64_t bytes) {
  static std::atomic<uintptr_t> next = uintptr_t{1} << 62U;
  const uintptr_t address = next.fetch_add(round_up(bytes + 1, shared_page));
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

class Storage final : public DeviceStorage, public std::enable_shared_from_this<Storage> {
 public:
  // `keep` lives as long as the buffer. A sub-buffer has an address already.
  static std::shared_ptr<Storage> make(Context& context, OwnedMemory buffer, std::shared_ptr<const void> keep = nullptr,
                                       std::byte* address = nullptr) {
    auto storage = std::make_shared<Storage>();
    storage->bytes = static_cast<int64_t>(query<size_t>(api().clGetMemObjectInfo, buffer.get(), CL_MEM_SIZE));
    storage->address = address != nullptr ? address : new_address(storage->bytes);
    storage->handle = buffer.get();
    storage->context_ = context.shared_from_this();
    storage->keep_ = std::move(keep);
    storage->is_whole_ = address == nullptr;
    const std::scoped_lock lock(context.mutex_);
    if (storage->is_whole_) context.by_address_[storage->address] = buffer.get();
    context.by_handle_[buffer.get()] = storage;
    storage->buffer_ = std::move(buffer);
    return storage;
  }

  ~Storage() override {
    if (!buffer_ || !driver_is_alive()) return;
    // The device must have done with memory that is about to go back to its owner.
    if (keep_) api_.clFinish(context_->queue());
    const std::scoped_lock lock(context_->mutex_);
    if (is_whole_) context_->by_address_.erase(address);
    const auto known = context_->by_handle_.find(buffer_.get());
    if (known != context_->by_handle_.end() && known->second.expired()) context_->by_handle_.erase(known);
  }

  std::shared_ptr<HostView> map(Access access) override;

 private:
  friend class BufferView;
  const Api& api_ = api();
  std::shared_ptr<Context> context_;
  std::shared_ptr<const void> keep_;
  OwnedMemory buffer_;
  std::weak_ptr<BufferView> view_;
  bool is_whole_ = true;
};

class BufferView final : public HostView {
 public:
  BufferView(std::shared_ptr<Storage> storage, bool writes) : storage_(std::move(storage)), writes_(writes) {
    Context& context = *storage_->context_;
    cl_event ready = nullptr;
    data_ = checked("map a buffer", api_.clEnqueueMapBuffer, context.queue(), storage_->buffer_.get(), CL_FALSE,
                    writes ? CL_MAP_READ | CL_MAP_WRITE : CL_MAP_READ, 0, storage_->bytes, 0, nullptr, &ready);
    ready_.reset(ready);
    context.host_bytes_ += storage_->bytes;
    api_.clFlush(context.queue());
  }

  // It waits, so that a caller's other queues find the buffer free. A failure shows in the queue's next call.
  ~BufferView() override {
    if (!driver_is_alive()) return;
    api_.clEnqueueUnmapMemObject(storage_->context_->queue(), storage_->buffer_.get(), data_, 0, nullptr, nullptr);
    api_.clFinish(storage_->context_->queue());
  }

  bool writes() const { return writes_; }

  std::byte* wait() override {
    cl_event ready = ready_.get();
    if (!is_ready_) check(api_.clWaitForEvents(1, &ready), "map a buffer");
    is_ready_ = true;
    return static_cast<std::byte*>(data_);
  }

 private:
  const Api& api_ = api();
  std::shared_ptr<Storage> storage_;
  bool writes_;
  void* data_;
  OwnedEvent ready_;
  std::atomic<bool> is_ready_ = false;
};

std::shared_ptr<HostView> Storage::map(Access access) {
  const std::scoped_lock lock(context_->mutex_);
  std::shared_ptr<BufferView> view = view_.lock();
  if (!view) view_ = view = std::make_shared<BufferView>(shared_from_this(), access != Access::read);
  if (access != Access::read && !view->writes()) {
    invalid_argument("the storage is mapped only for reading: unmap it before mapping it for writing");
  }
  return view;
}

OwnedMemory Context::create(cl_mem_flags flags, int64_t bytes, const void* host) {
  if (bytes > properties_.largest_allocation) {
    fail(ErrorKind::out_of_memory, name_, " cannot allocate ", bytes, " bytes: its limit is ",
         properties_.largest_allocation);
  }
  return OwnedMemory(
      checked("allocate a buffer", api().clCreateBuffer, handle(), flags, bytes, const_cast<void*>(host)));
}

std::shared_ptr<DeviceStorage> Context::allocate(int64_t bytes) {
  OwnedMemory buffer = create(CL_MEM_READ_WRITE, bytes, nullptr);
  // Drivers look for the memory only when it is first used.
  const cl_uchar zero = 0;
  check(api().clEnqueueFillBuffer(queue(), buffer.get(), &zero, 1, 0, 1, 0, nullptr, nullptr), "allocate a buffer");
  return Storage::make(*this, std::move(buffer));
}

std::shared_ptr<const std::byte> Context::constant(const void* data, int64_t bytes) {
  if (bytes == 0) return allocate_on(this, 1);
  host_bytes_ += bytes;
  const auto storage = Storage::make(*this, create(CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, bytes, data));
  return {storage, storage->address};
}

std::shared_ptr<const std::byte> Context::zeros(int64_t bytes) {
  const std::vector<std::byte> data(bytes);
  const auto storage = Storage::make(*this, create(CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, bytes, data.data()));
  return {storage, storage->address};
}

// Many drivers take a host pointer and then work on a copy. Only a trial tells.
bool Context::shares_host_memory() {
  struct alignas(shared_page) Page {
    std::array<std::byte, shared_page> bytes{};
  };
  const auto page = std::make_shared<Page>();
  const auto shared =
      Storage::make(*this, create(CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, shared_page, page.get()), page);
  const std::byte mark{1};
  copy(array_of_bytes(const_cast<std::byte*>(constant(&mark, 1).get()), 1), array_of_bytes(shared->address, 1));
  finish();
  return page->bytes[0] == mark;
}

std::shared_ptr<DeviceStorage> Context::import(HostMemory memory) {
  if (reinterpret_cast<uintptr_t>(memory.data) % shared_page != 0 || memory.bytes % cache_line != 0 ||
      memory.bytes == 0) {
    invalid_argument("the imported memory is not aligned for ", name_, ": its address must be a multiple of ",
                     shared_page, ", and its size a positive multiple of ", cache_line);
  }
  const auto keep = std::make_shared<HostMemory>(std::move(memory));
  if (properties_.has_extension("cl_arm_import_memory_host")) {
    return Storage::make(*this, import_arm(*this, arm_import_host, keep->data, keep->bytes), keep);
  }
  std::call_once(host_trial_, [&] { shares_host_memory_ = shares_host_memory(); });
  if (!shares_host_memory_) {
    unsupported(name_, " (", properties_.name, ") cannot share the host's memory: copy to a tensor of its own instead");
  }
  return Storage::make(
      *this, create(CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, static_cast<int64_t>(keep->bytes), keep->data), keep);
}

std::shared_ptr<DeviceStorage> Context::import(OpenClBuffer memory) {
  auto* buffer = static_cast<cl_mem>(memory.handle);
  if (buffer == nullptr) invalid_argument("the imported cl_mem is null");
  const auto get = api().clGetMemObjectInfo;
  if (query<cl_context>(get, buffer, CL_MEM_CONTEXT) != handle())
    invalid_argument("the imported cl_mem belongs to another OpenCL context");
  if (query<cl_mem_object_type>(get, buffer, CL_MEM_TYPE) != CL_MEM_OBJECT_BUFFER)
    invalid_argument("the imported cl_mem is an image, not a buffer");
  if (reinterpret_cast<uintptr_t>(query<void*>(get, buffer, CL_MEM_HOST_PTR)) % device_alignment != 0) {
    invalid_argument("the imported cl_mem is not aligned: its host pointer must be a multiple of ", device_alignment);
  }
  // One buffer has one address, or bindings could not tell that two tensors overlap.
  const std::scoped_lock lock(mutex_);
  if (const auto known = by_handle_.find(buffer); known != by_handle_.end()) {
    if (auto storage = known->second.lock()) return storage;
  }
  check(api().clRetainMemObject(buffer), "retain a buffer");
  OwnedMemory owned(buffer);
  cl_mem parent = query<cl_mem>(get, buffer, CL_MEM_ASSOCIATED_MEMOBJECT);
  if (parent == nullptr) return Storage::make(*this, std::move(owned));
  const auto whole = import(OpenClBuffer{parent});
  return Storage::make(*this, std::move(owned), whole, whole->address + query<size_t>(get, buffer, CL_MEM_OFFSET));
}

std::shared_ptr<DeviceStorage> Context::import(DmaBuf memory) {
  if (memory.descriptor < 0) invalid_argument("the dma-buf's descriptor ", memory.descriptor, " is not valid");
  if (properties_.has_extension("cl_arm_import_memory_dma_buf")) {
    const auto keep = std::make_shared<DmaBuf>(memory);
    return Storage::make(*this, import_arm(*this, arm_import_dma_buf, &keep->descriptor, memory.bytes), keep);
  }
  if (!properties_.has_extension("cl_khr_external_memory_dma_buf")) {
    unsupported(
        name_, " (", properties_.name,
        ") cannot import a dma-buf: it has neither cl_khr_external_memory_dma_buf nor cl_arm_import_memory_dma_buf");
  }
  const auto create_external = extension_function<CreateWithProperties>(properties_, "clCreateBufferWithProperties");
  const auto acquire = extension_function<HandOver>(properties_, "clEnqueueAcquireExternalMemObjectsKHR");
  // The driver takes over the descriptor that it accepts.
  const int duplicate = dup(memory.descriptor);
  if (duplicate < 0) invalid_argument("the dma-buf's descriptor ", memory.descriptor, " is not open");
  const std::array<cl_ulong, 3> properties{external_dma_buf, static_cast<cl_ulong>(duplicate), 0};
  cl_int status = CL_SUCCESS;
  cl_mem buffer = create_external(handle(), properties.data(), CL_MEM_READ_WRITE, memory.bytes, nullptr, &status);
  if (status != CL_SUCCESS) close(duplicate);
  check(status, "import a dma-buf");
  auto storage = Storage::make(*this, OwnedMemory(buffer), std::make_shared<DmaBuf>(memory));
  check(acquire(queue(), 1, &buffer, 0, nullptr, nullptr), "acquire a dma-buf");
  return storage;
}

}  // namespace tercel::opencl

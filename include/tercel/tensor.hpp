#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tercel/dims.hpp"

// The library's own. Declared here, they are not exported.
namespace tercel {
class Accelerator;
class Buffer;
class Flight;
class HostView;
class PlanCache;
class SessionState;
struct DeviceChoice;
struct RuntimeInternals;
struct TensorInternals;
}  // namespace tercel

namespace [[gnu::visibility("default")]] tercel {

enum class DType : uint8_t {
  float32,
  float16,
  float64,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  boolean,
  // These only store numbers. An element of under 8 bits has a byte to itself, and lies in its lowest bits.
  bfloat16,
  float8_e4m3fn,
  float8_e4m3fnuz,
  float8_e5m2,
  float8_e5m2fnuz,
  float8_e8m0fnu,
  float6_e2m3fn,
  float6_e3m2fn,
  float4_e2m1fn,
  int4,
  uint4,
  int2,
  uint2,
};

// Bytes an element.
int64_t size_of(DType type);
// NumPy's name for the type: "float32", "bool".
std::string_view name_of(DType type);
std::ostream& operator<<(std::ostream& stream, DType type);

// What a tensor's axes mean.
enum class Layout : uint8_t {
  plain,           // nothing is said: the axes are in the order that the model declares
  channels_first,  // NCHW
  channels_last,   // NHWC
};

// real = scale * (stored - zero point), with one pair for the tensor or one for each index along `axis`.
struct Quantization {
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  int axis = 0;
};

// Where a tensor's elements lie in its storage.
struct TensorDesc {
  DType type = DType::float32;
  Dims shape;
  // In bytes, as multiples of the element's size; they may be zero or negative. None means dense, last axis fastest.
  Dims strides;
  // Bytes from the start of the storage to the element at the origin.
  int64_t offset = 0;
  Layout layout = Layout::plain;
  Quantization quantization;

  // From the start of the storage. Throws if the coordinates lie outside the shape.
  int64_t byte_offset(const Dims& coordinates) const;
  // The least size of a storage that holds every element.
  int64_t storage_bytes() const;
  bool is_dense() const;
};

class CustomBackend;

struct DeviceInfo {
  std::vector<std::string> names;  // for `Device::named`: "gpu:0", "opencl:1"
  std::string description;
};

// Where tensors live and sessions run. Two OpenCL devices are equal only if they have one context and queue.
class Device {
 public:
  static Device cpu() { return Device(false); }
  // Plain scalar loops on the unoptimised graph: slow, and the oracle for every other device.
  static Device reference() { return Device(true); }
  // "cpu", "reference", "gpu", "gpu:N", or "opencl:N" for any OpenCL device. Each has one context in a process.
  // "plugin:PATH" loads a backend. "gpu,cpu" is `first_of` those. "auto" is `fastest_with` the first GPU, or the CPU
  // alone if there is none, and "auto:NAME" with that device.
  static Device named(std::string_view name);
  // The one that TERCEL_DEVICE names, or else the CPU.
  static Device from_environment();
  // Works on the caller's cl_context and in-order cl_command_queue, and retains both while anything uses the result.
  static Device from_opencl(void* context, void* queue);
  static Device from_backend(std::shared_ptr<const CustomBackend> backend);
  // Each node goes to the first of `devices` that can run it. Tensors lie where those of the first do.
  static Device first_of(std::vector<Device> devices);
  // Each node goes to the CPU or to `other`, by measured cost. Tensors lie on the host.
  static Device fastest_with(const Device& other);
  // Those that `named` can give here.
  static std::vector<DeviceInfo> list();

  std::string_view name() const;
  // Whether its tensors lie in the host's own memory.
  bool is_host() const { return accelerator_ == nullptr; }
  // The cl_context and the cl_command_queue. These throw unless it is an OpenCL device.
  void* opencl_context() const;
  void* opencl_queue() const;
  friend bool operator==(const Device&, const Device&) = default;

 private:
  friend struct TensorInternals;
  explicit Device(bool is_reference, std::shared_ptr<Accelerator> accelerator = nullptr)
      : is_reference_(is_reference), accelerator_(std::move(accelerator)) {}
  bool is_reference_;
  std::shared_ptr<Accelerator> accelerator_;
  // Null for a single device that is built in.
  std::shared_ptr<const DeviceChoice> choice_;
};

// A caller's source of host memory, which a device must be able to share. Each block is given back exactly once.
class Allocator {
 public:
  virtual ~Allocator() = default;
  // Null means that there is no memory.
  virtual void* allocate(size_t bytes, size_t alignment) = 0;
  virtual void deallocate(void* data, size_t bytes, size_t alignment) noexcept = 0;
};

// Memory that stays the caller's. Tercel never frees or copies it, and holds `owner` for as long as it uses it.
struct HostMemory {
  void* data = nullptr;
  size_t bytes = 0;
  std::shared_ptr<const void> owner;
};

// A cl_mem buffer of the device's context. Tercel retains it for as long as it uses it.
struct OpenClBuffer {
  void* handle = nullptr;
};

// A Linux dma-buf. The descriptor stays the caller's, and must stay open for as long as Tercel uses the memory.
struct DmaBuf {
  int descriptor = -1;
  size_t bytes = 0;
};

enum class Access : uint8_t { read, write, read_write };

class Mapping;
class PendingMapping;

// A descriptor and a share in a storage. Copies and sub-tensors share the storage, and follow when it is allocated or
// replaced; it is freed with the last of them. A storage is not synchronised: threads may share it only to read.
class Tensor {
 public:
  // No tensor.
  Tensor() = default;
  // Allocates now, without initialising.
  Tensor(Device device, TensorDesc desc, std::shared_ptr<Allocator> allocator = nullptr);
  // Has no memory until `allocate` or `replace_storage`.
  static Tensor deferred(Device device, TensorDesc desc, std::shared_ptr<Allocator> allocator = nullptr);
  // These share `memory`, or throw if it is too short, is misaligned, or cannot be shared with the device. On the host,
  // it must be aligned for the element type; for an OpenCL device, to 4096 bytes, with a size that 64 divides.
  static Tensor import(Device device, TensorDesc desc, HostMemory memory);
  static Tensor import(Device device, TensorDesc desc, OpenClBuffer memory);
  static Tensor import(Device device, TensorDesc desc, DmaBuf memory);

  explicit operator bool() const { return buffer_ != nullptr; }
  Device device() const;
  // Its strides are always filled in.
  const TensorDesc& desc() const { return desc_; }
  DType type() const { return desc_.type; }
  const Dims& shape() const { return desc_.shape; }

  bool has_storage() const;
  // Does nothing if there is storage already.
  void allocate();
  // Lets the present storage go and shares `memory`, which must hold the whole of the tensor that created the storage.
  void replace_storage(HostMemory memory);
  void replace_storage(OpenClBuffer memory);
  void replace_storage(DmaBuf memory);
  // The storage, to which `desc().offset` is still to be applied: a pointer on the host, and otherwise a cl_mem.
  void* native_handle() const;

  // The box of `shape` elements at `origin`. It allocates nothing and keeps the storage alive.
  Tensor sub_tensor(const Dims& origin, const Dims& shape) const;

  // Host access until the mapping ends. Meanwhile the storage can be neither replaced nor used by a run. On a device,
  // the whole storage is mapped, and a mapping for writing cannot begin while it is mapped only for reading.
  Mapping map(Access access = Access::read_write) const;
  // Returns at once, while the device may still be at work.
  PendingMapping map_async(Access access = Access::read_write) const;

 private:
  friend class Mapping;
  friend struct TensorInternals;
  Tensor(std::shared_ptr<Buffer> buffer, TensorDesc desc);
  Buffer& buffer() const;

  std::shared_ptr<Buffer> buffer_;
  TensorDesc desc_;
};

// Host access to a tensor's elements, until `unmap` or destruction.
class Mapping {
 public:
  Mapping(Mapping&& other) noexcept = default;
  Mapping& operator=(Mapping&& other) noexcept;
  ~Mapping();

  // The element at the origin. The tensor's strides lead to the others.
  template <class T = std::byte>
  T* data() const {
    return static_cast<T*>(origin());
  }
  // Throws if the coordinates are out of range or T has another size than an element.
  template <class T>
  T& at(const Dims& coordinates) const {
    return *static_cast<T*>(element(coordinates, sizeof(T)));
  }
  Access access() const { return access_; }
  // Throws if the mapping has ended already.
  void unmap();

 private:
  friend class PendingMapping;
  friend class Tensor;
  Mapping(Tensor tensor, Access access);
  std::byte* start() const;
  void* origin() const;
  void* element(const Dims& coordinates, int64_t bytes) const;

  Tensor tensor_;
  Access access_;
  std::shared_ptr<HostView> view_;
};

class PendingMapping {
 public:
  // Blocks until the host may touch the elements. Call it once.
  Mapping wait();

 private:
  friend class Tensor;
  explicit PendingMapping(Mapping mapping) : mapping_(std::move(mapping)) {}
  Mapping mapping_;
};

// Copies the elements between two tensors of one type and shape, whatever their strides and devices. They must not
// overlap.
void copy(const Tensor& from, const Tensor& to);

}  // namespace tercel

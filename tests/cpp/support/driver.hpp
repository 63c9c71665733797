// Makes the OpenCL driver behave as others do.
#pragma once

#include <array>
#include <utility>

#include "backends/opencl/api.hpp"
#include "tercel/error.hpp"
#include "tercel/tensor.hpp"

namespace tercel::test {

// While it lives, Tercel calls `replacement` in place of the driver's function, which that can find in `original`.
template <auto member>
class DriverPatch {
 public:
  using Function = std::remove_cvref_t<decltype(opencl::api().*member)>;
  static inline Function original = nullptr;

  explicit DriverPatch(Function replacement) { original = std::exchange(entry_, replacement); }
  DriverPatch(const DriverPatch&) = delete;
  DriverPatch& operator=(const DriverPatch&) = delete;
  ~DriverPatch() { entry_ = original; }

 private:
  Function& entry_ = const_cast<opencl::Api&>(opencl::api()).*member;
};

// The same device, but one that Tercel has found not to share the host's memory.
inline Device without_shared_memory(const Device& device) {
  using Patch = DriverPatch<&opencl::Api::clCreateBuffer>;
  const Patch copying([](cl_context context, cl_mem_flags flags, size_t bytes, void* host, cl_int* status) {
    if ((flags & CL_MEM_USE_HOST_PTR) != 0) flags ^= CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR;
    return Patch::original(context, flags, bytes, host, status);
  });
  Device apart = Device::from_opencl(device.opencl_context(), device.opencl_queue());
  alignas(4096) static std::array<std::byte, 4096> page;
  try {
    Tensor::import(apart, {}, HostMemory{page.data(), page.size()});
  } catch (const Error&) {
    return apart;
  }
  throw Error(ErrorKind::device, "the driver shares the host's memory all the same");
}

}  // namespace tercel::test

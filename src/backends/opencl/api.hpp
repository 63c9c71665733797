// The OpenCL library, which is opened at run time and never linked.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>
#include <type_traits>
#include <vector>

namespace tercel::opencl {

// clang-format off
#define TERCEL_OPENCL_FUNCTIONS(F) \
  F(clBuildProgram) F(clCreateBuffer) F(clCreateCommandQueue) F(clCreateContext) F(clCreateKernel) \
  F(clCreateProgramWithBinary) F(clCreateProgramWithSource) F(clEnqueueCopyBuffer) F(clEnqueueFillBuffer) \
  F(clEnqueueMapBuffer) F(clEnqueueNDRangeKernel) F(clEnqueueReadBuffer) F(clEnqueueUnmapMemObject) \
  F(clEnqueueWriteBuffer) F(clFinish) F(clFlush) F(clGetCommandQueueInfo) F(clGetDeviceIDs) F(clGetDeviceInfo) \
  F(clGetEventProfilingInfo) F(clGetExtensionFunctionAddressForPlatform) F(clGetKernelWorkGroupInfo) \
  F(clGetMemObjectInfo) F(clGetPlatformIDs) F(clGetPlatformInfo) F(clGetProgramBuildInfo) F(clGetProgramInfo) \
  F(clReleaseCommandQueue) F(clReleaseContext) F(clReleaseEvent) F(clReleaseKernel) F(clReleaseMemObject) \
  F(clReleaseProgram) F(clRetainCommandQueue) F(clRetainContext) F(clRetainMemObject) F(clSetKernelArg) \
  F(clWaitForEvents) F(clEnqueueMarkerWithWaitList) F(clGetEventInfo)
// clang-format on

struct Api {
#define TERCEL_DECLARE(function) decltype(&::function) function = nullptr;  // NOLINT(bugprone-macro-parentheses)
  TERCEL_OPENCL_FUNCTIONS(TERCEL_DECLARE)                                   // NOLINT(readability-identifier-naming)
#undef TERCEL_DECLARE

  // Null if no library could be used.
  void* library = nullptr;
  std::vector<cl_platform_id> platforms;
  // Each library that was tried, and what came of it.
  std::string attempts;
};

// Throws in the child of a fork, if the parent had opened the library.
const Api& api();
// False in such a child and while the process exits, when calls can crash a driver.
bool driver_is_alive();
// For destructors that are registered from now on, the driver is still alive.
void note_driver_started();

// Throws unless `status` is CL_SUCCESS. `action` completes "OpenCL failed to".
void check(cl_int status, const char* action);

// Calls a function whose last parameter receives the status.
template <class Create, class... Arguments>
auto checked(const char* action, Create create, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  const auto result = create(arguments..., &status);
  check(status, action);
  return result;
}

// Calls one of the clGet...Info functions.
template <class T, class Get, class... Arguments>
T query(Get get, Arguments... arguments) {
  T value{};
  if constexpr (std::is_same_v<T, std::string>) {
    size_t size = 0;
    check(get(arguments..., 0, nullptr, &size), "answer a query");
    value.resize(size);
    check(get(arguments..., size, value.data(), nullptr), "answer a query");
    return value.substr(0, value.find('\0'));
  } else {
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    check(get(arguments..., sizeof(T), static_cast<void*>(&value), nullptr), "answer a query");
    return value;
  }
}

template <auto release>
struct Release {
  template <class Object>
  void operator()(Object* object) const {
    if (driver_is_alive()) (api().*release)(object);
  }
};

template <class Object, auto release>
using Owned = std::unique_ptr<std::remove_pointer_t<Object>, Release<release>>;
using OwnedContext = Owned<cl_context, &Api::clReleaseContext>;
using OwnedEvent = Owned<cl_event, &Api::clReleaseEvent>;
using OwnedKernel = Owned<cl_kernel, &Api::clReleaseKernel>;
using OwnedMemory = Owned<cl_mem, &Api::clReleaseMemObject>;
using OwnedProgram = Owned<cl_program, &Api::clReleaseProgram>;
using OwnedQueue = Owned<cl_command_queue, &Api::clReleaseCommandQueue>;

}  // namespace tercel::opencl

#include "backends/opencl/api.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "base/error.hpp"
#include "base/fork.hpp"

namespace tercel::opencl {
namespace {

std::atomic<bool> is_exiting = false;
constexpr int nobody = -1;
// The generation of the process that opens the library.
std::atomic<int> owner = nobody;

bool is_forked() {
  const int opener = owner;
  return opener != nobody && opener != generation();
}

// At exit the main thread's own objects go before any static one, and a driver may need those that it keeps there.
struct ExitWatch {
  ~ExitWatch() {
    if (gettid() == getpid()) is_exiting = true;
  }
};

// Returns what came of it. A library stays open even if it is of no use, since drivers do not expect to be closed.
std::string try_library(const char* name, Api& api) {
  void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return "cannot be opened";
  const char* missing = nullptr;
  const auto find = [&]<class Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(dlsym(library, symbol));
    if (function == nullptr) missing = symbol;
  };
#define TERCEL_FIND(function) find(api.function, #function);
  TERCEL_OPENCL_FUNCTIONS(TERCEL_FIND)
#undef TERCEL_FIND
  if (missing != nullptr) return text("lacks ", missing);
  cl_uint count = 0;
  if (api.clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0) return "has no platform";
  api.platforms.resize(count);
  check(api.clGetPlatformIDs(count, api.platforms.data(), nullptr), "list its platforms");
  api.library = library;
  return "is in use";
}

Api load() {
  owner = generation();
  std::vector names{"libOpenCL.so.1", "libOpenCL.so", "libmali.so", "libGLES_mali.so", "libPVROCL.so"};
  if (const char* chosen = std::getenv("TERCEL_OPENCL_LIBRARY"); chosen != nullptr && *chosen != '\0') names = {chosen};
  Api api;
  for (const char* name : names) {
    if (api.library == nullptr)
      api.attempts += text(api.attempts.empty() ? "" : ", ", name, ' ', try_library(name, api));
  }
  if (api.library == nullptr) owner = nobody;
  return api;
}

}  // namespace

const Api& api() {
  if (is_forked()) fail(ErrorKind::device, "OpenCL cannot be used after a fork: start the process anew instead");
  thread_local const ExitWatch watch;
  static const Api* const loaded = new Api(load());
  return *loaded;
}

bool driver_is_alive() { return !is_exiting && !is_forked(); }

void note_driver_started() {
  [[maybe_unused]] static const int once = std::atexit([] { is_exiting = true; });
}

void check(cl_int status, const char* action) {
  if (status == CL_SUCCESS) return;
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY) {
    fail(ErrorKind::out_of_memory, "OpenCL failed to ", action, ": the device is out of memory");
  }
  fail(ErrorKind::device, "OpenCL failed to ", action, ": error ", status,
       status == CL_OUT_OF_RESOURCES ? " (out of resources)" : "");
}

}  // namespace tercel::opencl

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "backends/opencl/api.hpp"

namespace tercel::opencl {

// The number in an environment variable.
int64_t setting(const char* variable, int64_t otherwise);

// What a device says of itself, less what the environment takes away.
struct Properties {
  explicit Properties(cl_device_id device);
  bool has_extension(std::string_view extension) const;
  // Whether a launch of this many work-groups, of the largest size, is better off in a chain.
  bool chains(int64_t groups) const;

  cl_device_id id;
  cl_platform_id platform;
  std::string name;
  std::string platform_name;
  std::string driver;
  // All that a compiled program depends on, besides its source and options.
  std::string identity;
  std::string extensions;
  bool is_gpu;
  // False where local memory is only a part of global memory, as on Mali.
  bool has_fast_local_memory;
  // A CPU gains nothing by them, and PoCL 5 miscompiles a Dot that has any.
  bool likes_barriers;
  // Whether kernels may hold NVIDIA's own instructions, of Ampere or later.
  bool has_ptx;
  // Whether kernels may use the tensor cores, or their twin.
  bool has_tensor;
  // How many work-groups a chain is launched with. 0 if there are no chains.
  int64_t chain_groups;
  int64_t compute_units;
  int64_t largest_group;
  int64_t local_bytes;
  int64_t parameter_bytes;
  int64_t largest_allocation;
};

}  // namespace tercel::opencl

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "backends/opencl/api.hpp"

namespace tercel::opencl {

// What a device says of itself.
struct Properties {
  explicit Properties(cl_device_id device);
  bool has_extension(std::string_view extension) const;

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
  int64_t compute_units;
  int64_t largest_group;
  int64_t local_bytes;
  int64_t largest_allocation;
};

}  // namespace tercel::opencl

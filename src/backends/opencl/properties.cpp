#include "backends/opencl/properties.hpp"

#include <CL/cl_ext.h>

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "base/error.hpp"

namespace tercel::opencl {

int64_t setting(const char* variable, int64_t otherwise) {
  const char* value = std::getenv(variable);
  if (value == nullptr || *value == '\0') return otherwise;
  char* end = nullptr;
  const int64_t number = std::strtoll(value, &end, 10);
  if (*end != '\0' || number < 0) invalid_argument(variable, ": \"", value, "\" is not a whole number");
  return number;
}

Properties::Properties(cl_device_id device) : id(device) {
  const auto get = api().clGetDeviceInfo;
  const auto words = [&](cl_device_info what) { return query<std::string>(get, id, what); };
  platform = query<cl_platform_id>(get, id, CL_DEVICE_PLATFORM);
  name = words(CL_DEVICE_NAME);
  platform_name = query<std::string>(api().clGetPlatformInfo, platform, CL_PLATFORM_NAME);
  driver = words(CL_DRIVER_VERSION);
  identity = text(name, '\n', words(CL_DEVICE_VERSION), '\n', driver, '\n', platform_name, '\n',
                  query<std::string>(api().clGetPlatformInfo, platform, CL_PLATFORM_VERSION), '\n');
  extensions = text(' ', words(CL_DEVICE_EXTENSIONS), ' ');
  // A simulator claims to be of every type.
  is_gpu = (query<cl_device_type>(get, id, CL_DEVICE_TYPE) & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU)) ==
           CL_DEVICE_TYPE_GPU;
  has_fast_local_memory = query<cl_device_local_mem_type>(get, id, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL;
  likes_barriers = is_gpu || has_fast_local_memory;
  has_fast_local_memory &= setting("TERCEL_OPENCL_LOCAL", 1) != 0;
  compute_units = std::max<cl_uint>(query<cl_uint>(get, id, CL_DEVICE_MAX_COMPUTE_UNITS), 1);
  largest_group = static_cast<int64_t>(query<size_t>(get, id, CL_DEVICE_MAX_WORK_GROUP_SIZE));
  largest_group = std::clamp<int64_t>(setting("TERCEL_OPENCL_GROUP", largest_group), 1, largest_group);
  parameter_bytes = static_cast<int64_t>(query<size_t>(get, id, CL_DEVICE_MAX_PARAMETER_SIZE));
  local_bytes = static_cast<int64_t>(query<cl_ulong>(get, id, CL_DEVICE_LOCAL_MEM_SIZE));
  largest_allocation = static_cast<int64_t>(
      std::min<cl_ulong>(query<cl_ulong>(get, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE), std::numeric_limits<int64_t>::max()));

  const bool is_portable = setting("TERCEL_OPENCL_PORTABLE", 0) != 0;
  has_ptx = !is_portable && has_extension("cl_nv_device_attribute_query") &&
            query<cl_uint>(get, id, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) >= 8;
  has_tensor = has_ptx || setting("TERCEL_OPENCL_TENSOR", 0) != 0;
  chain_groups = !likes_barriers || setting("TERCEL_OPENCL_CHAINS", 1) == 0 ? 0 : has_ptx ? compute_units : 1;
}

bool Properties::chains(int64_t groups) const { return groups <= (has_ptx ? 4 : 2) * chain_groups; }

bool Properties::has_extension(std::string_view extension) const {
  return extensions.find(text(' ', extension, ' ')) != std::string::npos;
}

}  // namespace tercel::opencl

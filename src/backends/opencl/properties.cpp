#include "backends/opencl/properties.hpp"

#include <algorithm>
#include <limits>

#include "base/error.hpp"

namespace tercel::opencl {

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
  compute_units = std::max<cl_uint>(query<cl_uint>(get, id, CL_DEVICE_MAX_COMPUTE_UNITS), 1);
  largest_group = static_cast<int64_t>(query<size_t>(get, id, CL_DEVICE_MAX_WORK_GROUP_SIZE));
  local_bytes = static_cast<int64_t>(query<cl_ulong>(get, id, CL_DEVICE_LOCAL_MEM_SIZE));
  largest_allocation = static_cast<int64_t>(
      std::min<cl_ulong>(query<cl_ulong>(get, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE), std::numeric_limits<int64_t>::max()));
}

bool Properties::has_extension(std::string_view extension) const {
  return extensions.find(text(' ', extension, ' ')) != std::string::npos;
}

}  // namespace tercel::opencl

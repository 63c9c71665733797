#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

#include "tercel/tensor.hpp"

namespace tercel::test {

// The OpenCL device that TERCEL_TEST_DEVICE names, if any.
inline std::optional<Device> opencl_device() {
  const char* name = std::getenv("TERCEL_TEST_DEVICE");
  return name == nullptr ? std::nullopt : std::optional(Device::named(name));
}

inline std::vector<Device> all_devices() {
  std::vector devices{Device::reference(), Device::cpu()};
  if (const auto opencl = opencl_device()) devices.push_back(*opencl);
  return devices;
}

inline std::string name_of_test(const testing::TestParamInfo<Device>& test) {
  return test.param.is_host() ? std::string(test.param.name()) : "opencl";
}

}  // namespace tercel::test

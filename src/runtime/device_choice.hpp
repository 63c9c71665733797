#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tercel/backend.hpp"

namespace tercel {

// What a Device is, unless it is a single one that is built in: several, or else a user's backend.
struct DeviceChoice {
  std::string name;
  // Each is a single device.
  std::vector<Device> members;
  bool measures = false;
  std::shared_ptr<const CustomBackend> backend;
  // No other backend in this process has, or had, this number.
  int64_t serial = 0;
};

// The device itself, if it is a single one.
std::vector<Device> members_of(const Device& device);

}  // namespace tercel

#pragma once

#include <cstdint>
#include <functional>

#include "tercel/session.hpp"

namespace [[gnu::visibility("default")]] tercel {

struct Tuned {
  int64_t layers = 0;    // the different convolutions and matrix products
  int64_t trials = 0;    // the kernels that were timed
  int64_t improved = 0;  // the layers that now have a faster one
};

// Runs the session once, and then times other kernels for its products on an OpenCL device, for about `seconds`. The
// best are kept in the cache folder. Sessions made afterwards, in any process, use them for all layers of those sizes.
// `progress` is told the share of the time that has passed. Throws if the session runs nothing on such a device.
Tuned tune(Session& session, double seconds, const std::function<void(double share)>& progress = nullptr);

}  // namespace tercel

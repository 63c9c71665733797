// The OpenCL backend, as the runtime sees it. The library is opened by the first of these calls that needs it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "plan/backend.hpp"
#include "tensor/accelerator.hpp"
#include "tercel/tune.hpp"

namespace tercel::opencl {

// Empty where there is no library.
std::vector<DeviceInfo> list();
// Null unless `name` is "gpu", "gpu:N" or "opencl:N". If there is no such device, throws and says what was tried.
std::shared_ptr<Accelerator> open(std::string_view name);
std::shared_ptr<Accelerator> adopt(void* context, void* queue);

// These take what `open` or `adopt` gave.
void* native_context(const Accelerator& accelerator);
void* native_queue(const Accelerator& accelerator);

// Whether the model has a plan already for the same devices and options.
using HasPlan = std::function<bool()>;
std::unique_ptr<Backend> make_backend(Accelerator& accelerator, Precision precision, HasPlan has_plan);

// Tunes the products that `run` launches on this thread. Nothing if it launches no kernel at all.
std::optional<Tuned> tune(const std::function<void()>& run, double seconds,
                          const std::function<void(double)>& progress);

}  // namespace tercel::opencl

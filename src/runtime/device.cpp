// The names of devices and precisions.
#include <cstdlib>

#include "backends/opencl/opencl.hpp"
#include "base/error.hpp"
#include "tensor/buffer.hpp"
#include "tercel/session.hpp"

namespace tercel {
namespace {

template <class Setting>
Setting setting_of(const char* variable, Setting (*named)(std::string_view), Setting otherwise) {
  const char* name = std::getenv(variable);
  if (name == nullptr || *name == '\0') return otherwise;
  return with_place([&] { return variable; }, [&] { return named(name); });
}

Accelerator& opencl_of(const Device& device) {
  if (device.is_host()) invalid_argument(device.name(), " is not an OpenCL device");
  return *TensorInternals::accelerator(device);
}

}  // namespace

Device Device::named(std::string_view name) {
  for (const Device& device : {cpu(), reference()}) {
    if (name == device.name()) return device;
  }
  if (auto accelerator = opencl::open(name)) return Device(false, std::move(accelerator));
  invalid_argument("the device \"", name, "\" is not one of cpu, reference, gpu, gpu:N, opencl:N");
}

Device Device::from_environment() { return setting_of("TERCEL_DEVICE", named, cpu()); }
Device Device::from_opencl(void* context, void* queue) { return Device(false, opencl::adopt(context, queue)); }

std::vector<DeviceInfo> Device::list() {
  std::vector<DeviceInfo> devices = opencl::list();
  devices.insert(devices.begin(),
                 {{{"cpu"}, "the host's cores"}, {{"reference"}, "plain loops, for checking results"}});
  return devices;
}

std::string_view Device::name() const {
  if (accelerator_) return accelerator_->name();
  return is_reference_ ? "reference" : "cpu";
}

void* Device::opencl_context() const { return opencl::native_context(opencl_of(*this)); }
void* Device::opencl_queue() const { return opencl::native_queue(opencl_of(*this)); }

Precision precision_named(std::string_view name) {
  if (name != "exact" && name != "fast") invalid_argument("the precision \"", name, "\" is not one of exact, fast");
  return name == "fast" ? Precision::fast : Precision::exact;
}

Precision precision_from_environment() { return setting_of("TERCEL_PRECISION", precision_named, Precision::exact); }

}  // namespace tercel

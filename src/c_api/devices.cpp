#include "c_api/handles.hpp"

using namespace tercel;
using namespace tercel::c_api;

tercel_status tercel_device_list(tercel_list** devices) {
  return making(devices, [] {
    std::vector<std::pair<std::string, std::string>> named;
    for (const auto& [names, description] : Device::list()) {
      for (const std::string& name : names) named.emplace_back(name, description);
    }
    return List::of(std::move(named),
                    [](const auto& one) { return tercel_device_info{one.first.c_str(), one.second.c_str()}; });
  });
}

tercel_status tercel_device_named(const char* name, tercel_device** device) {
  return making(device, [&] { return name ? Device::named(name) : Device::from_environment(); });
}

tercel_status tercel_device_from_opencl(void* context, void* queue, tercel_device** device) {
  return making(device, [&] { return Device::from_opencl(context, queue); });
}

tercel_status tercel_device_first_of(const tercel_device* const* devices, size_t count, tercel_device** device) {
  const auto each = [](const tercel_device* one) { return required(one, "devices[i]").device; };
  return making(device, [&] { return Device::first_of(converted(required_array(devices, count, "devices"), each)); });
}

tercel_status tercel_device_fastest_with(const tercel_device* other, tercel_device** device) {
  return making(device, [&] { return Device::fastest_with(required(other, "other").device); });
}

const char* tercel_device_name(const tercel_device* device) { return device ? device->name.c_str() : nullptr; }
bool tercel_device_is_host(const tercel_device* device) { return device && device->device.is_host(); }

tercel_status tercel_device_opencl(const tercel_device* device, void** context, void** queue) {
  return giving(context, [&] {
    required(queue, "queue") = required(device, "device").device.opencl_queue();
    return device->device.opencl_context();
  });
}

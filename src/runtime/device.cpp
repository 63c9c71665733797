// The names of devices and precisions.
#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <map>
#include <optional>
#include <ranges>

#include "backends/custom/custom.hpp"
#include "backends/opencl/opencl.hpp"
#include "base/fork.hpp"
#include "base/user_code.hpp"
#include "runtime/device_choice.hpp"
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

// None unless the name is of a list, of "auto" or of a plug-in.
std::optional<Device> chosen_by(std::string_view name) {
  if (name.find(',') != std::string_view::npos && !name.starts_with("auto:")) {
    std::vector<Device> devices;
    for (const auto part : std::views::split(name, ',')) devices.push_back(Device::named({part.begin(), part.end()}));
    return Device::first_of(std::move(devices));
  }
  if (name == "auto") {
    const auto is_gpu = [](const DeviceInfo& device) { return device.names[0] == "gpu:0"; };
    return Device::fastest_with(std::ranges::any_of(opencl::list(), is_gpu) ? Device::named("gpu") : Device::cpu());
  }
  const std::string_view rest = name.substr(name.find(':') + 1);
  if (name.starts_with("auto:")) {
    if (rest.starts_with("auto")) invalid_argument("auto needs a single device, not ", rest);
    return Device::fastest_with(Device::named(rest));
  }
  if (name.starts_with("plugin:")) return Device::from_backend(custom::load_plugin(std::string(rest)));
  return std::nullopt;
}

}  // namespace

std::vector<Device> members_of(const Device& device) {
  const DeviceChoice* choice = TensorInternals::choice(device);
  return choice && !choice->backend ? choice->members : std::vector{device};
}

Device Device::named(std::string_view name) {
  for (const Device& device : {cpu(), reference()}) {
    if (name == device.name()) return device;
  }
  if (auto accelerator = opencl::open(name)) return Device(false, std::move(accelerator));
  // So that one name gives equal devices, whose sessions share their plans. Like the contexts, they are never
  // destroyed.
  static auto& devices = *new LockedCache<std::map<std::string, Device, std::less<>>>;
  const auto known = devices.lock();
  if (const auto found = known->find(name); found != known->end()) return found->second;
  if (const auto device = chosen_by(name)) return known->emplace(name, *device).first->second;
  invalid_argument(
      "the device \"", name,
      "\" is not one of cpu, reference, gpu, gpu:N, opencl:N, plugin:PATH, a list of those, auto, auto:NAME");
}

Device Device::from_backend(std::shared_ptr<const CustomBackend> backend) {
  if (!backend) invalid_argument("the backend is null");
  static std::atomic<int64_t> serials = 0;
  std::string name = as_user_code("the backend's name", [&] { return backend->name(); });
  Device device = cpu();
  device.choice_ = std::make_shared<DeviceChoice>(
      DeviceChoice{.name = std::move(name), .backend = std::move(backend), .serial = serials++});
  return device;
}

Device Device::first_of(std::vector<Device> devices) {
  if (devices.empty()) invalid_argument("a list of devices cannot be empty");
  if (devices.size() == 1) return std::move(devices[0]);
  DeviceChoice list;
  for (const Device& device : devices) {
    if (device.choice_ && device.choice_->measures) invalid_argument("auto cannot be part of a list of devices");
    for (const Device& member : members_of(device)) {
      if (std::ranges::count(list.members, member) > 0) continue;
      list.name += text(list.members.empty() ? "" : ",", member.name());
      list.members.push_back(member);
    }
  }
  Device first = list.members[0];
  if (list.members.size() > 1) first.choice_ = std::make_shared<DeviceChoice>(std::move(list));
  return first;
}

Device Device::fastest_with(const Device& other) {
  if (members_of(other) != std::vector{other}) invalid_argument("auto needs a single device, not ", other.name());
  Device device = cpu();
  device.choice_ = std::make_shared<DeviceChoice>(DeviceChoice{"auto", members_of(first_of({cpu(), other})), true});
  return device;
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
  if (choice_) return choice_->name;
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

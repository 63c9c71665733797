// Finding devices, and the one context that a process has for each.
#include <algorithm>
#include <map>

#include "backends/opencl/context.hpp"
#include "backends/opencl/opencl.hpp"
#include "base/error.hpp"

namespace tercel::opencl {
namespace {

struct Found {
  cl_device_id id;
  DeviceInfo info;
};

std::vector<Found> find_devices() {
  std::vector<Found> found;
  int gpus = 0;
  for (cl_platform_id platform : api().platforms) {
    cl_uint count = 0;
    if (api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS || count == 0) continue;
    std::vector<cl_device_id> ids(count);
    check(api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, ids.data(), nullptr), "list its devices");
    for (cl_device_id id : ids) {
      const Properties properties(id);
      DeviceInfo info{{text("opencl:", found.size())},
                      text(properties.name, ", ", properties.platform_name, ' ', properties.driver)};
      if (properties.is_gpu) info.names.insert(info.names.begin(), text("gpu:", gpus++));
      found.push_back({id, std::move(info)});
    }
  }
  return found;
}

bool is_numbered(std::string_view name, std::string_view prefix) {
  return name.starts_with(prefix) && name.size() > prefix.size() &&
         name.find_first_not_of("0123456789", prefix.size()) == std::string_view::npos;
}

[[noreturn]] void not_found(std::string_view name, const std::vector<Found>& devices) {
  std::string others;
  for (const auto& [id, info] : devices)
    others += text(others.empty() ? "" : ", ", info.names[0], " (", info.description, ')');
  fail(ErrorKind::device, "there is no device \"", name, "\": ", api().attempts,
       api().library == nullptr ? "" : text(", and its devices are ", others.empty() ? "none" : others));
}

}  // namespace

std::vector<DeviceInfo> list() {
  std::vector<DeviceInfo> infos;
  for (Found& found : find_devices()) infos.push_back(std::move(found.info));
  return infos;
}

std::shared_ptr<Accelerator> open(std::string_view name) {
  const std::string_view full_name = name == "gpu" ? "gpu:0" : name;
  if (!is_numbered(full_name, "gpu:") && !is_numbered(full_name, "opencl:")) return nullptr;
  static std::mutex mutex;
  // Never destroyed: a context takes long to make, and some drivers crash if one is released at exit.
  static auto& contexts = *new std::map<cl_device_id, std::shared_ptr<Context>>;
  const std::vector<Found> devices = find_devices();
  const auto found = std::ranges::find_if(
      devices, [&](const Found& device) { return std::ranges::count(device.info.names, full_name) > 0; });
  if (found == devices.end()) not_found(name, devices);
  const std::scoped_lock lock(mutex);
  std::shared_ptr<Context>& shared = contexts[found->id];
  if (shared) return shared;
  OwnedContext context(checked("create a context", api().clCreateContext, nullptr, 1, &found->id, nullptr, nullptr));
  OwnedQueue queue(checked("create a queue", api().clCreateCommandQueue, context.get(), found->id, 0));
  return shared = std::make_shared<Context>(found->info.names[0], found->id, std::move(context), std::move(queue));
}

std::shared_ptr<Accelerator> adopt(void* native_context, void* native_queue) {
  auto* context = static_cast<cl_context>(native_context);
  auto* queue = static_cast<cl_command_queue>(native_queue);
  if (context == nullptr || queue == nullptr) invalid_argument("the OpenCL context or queue is null");
  if (api().library == nullptr) not_found("opencl", {});
  const auto get = api().clGetCommandQueueInfo;
  if (query<cl_context>(get, queue, CL_QUEUE_CONTEXT) != context)
    invalid_argument("the queue belongs to another OpenCL context");
  if ((query<cl_command_queue_properties>(get, queue, CL_QUEUE_PROPERTIES) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) !=
      0) {
    invalid_argument("the queue runs out of order, and Tercel needs one that runs in order");
  }
  cl_device_id id = query<cl_device_id>(get, queue, CL_QUEUE_DEVICE);
  const std::vector<Found> devices = find_devices();
  const auto found = std::ranges::find(devices, id, &Found::id);
  check(api().clRetainContext(context), "retain the context");
  OwnedContext owned_context(context);
  check(api().clRetainCommandQueue(queue), "retain the queue");
  OwnedQueue owned_queue(queue);
  return std::make_shared<Context>(found == devices.end() ? "opencl" : found->info.names[0], id,
                                   std::move(owned_context), std::move(owned_queue));
}

void* native_context(const Accelerator& accelerator) { return static_cast<const Context&>(accelerator).handle(); }
void* native_queue(const Accelerator& accelerator) { return static_cast<const Context&>(accelerator).queue(); }

}  // namespace tercel::opencl

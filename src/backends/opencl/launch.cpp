#include "backends/opencl/launch.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.hpp"

namespace tercel::opencl {
namespace {

template <class T>
void set_argument(cl_kernel kernel, size_t index, T value) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression)
  check(api().clSetKernelArg(kernel, index, sizeof(T), static_cast<const void*>(&value)), "set an argument");
}

}  // namespace

Launch::Launch(OwnedKernel kernel, const KernelSource& source)
    : kernel_(std::move(kernel)),
      operands_(source.operands()),
      addresses_(operands_.size()),
      items_(source.groups() * source.group()),
      group_(source.group()) {
  size_t index = 2 * operands_.size();
  for (const cl_int number : source.arguments()) set_argument(kernel_.get(), index++, number);
}

const std::byte* Launch::counters_for(Context& context, cl_command_queue queue, int64_t bytes) {
  // Sessions come and go with their queues. The driver keeps a buffer while a kernel uses it.
  constexpr size_t most_queues = 64;
  if (counters_.size() > most_queues) counters_.clear();
  Constant::Elements& counters = counters_[queue];
  if (!counters) counters = context.zeros(bytes);
  return counters.get();
}

void Launch::enqueue(Context& context, std::byte* const* blocks, cl_command_queue queue, cl_event* event) {
  for (size_t index = 0; index < operands_.size(); ++index) {
    const Operand& operand = operands_[index];
    const std::byte* address = operand.constant                 ? operand.constant.get()
                               : operand.block == counter_block ? counters_for(context, queue, operand.extent_bytes())
                                                                : blocks[operand.block];
    if (address == addresses_[index]) continue;
    addresses_[index] = nullptr;
    const auto [buffer, offset] = context.locate(address);
    set_argument(kernel_.get(), 2 * index, buffer);
    set_argument<cl_long>(kernel_.get(), 2 * index + 1, offset / size_of(operand.type) + operand.layout.offset);
    addresses_[index] = address;
  }
  check(api().clEnqueueNDRangeKernel(queue, kernel_.get(), 1, nullptr, &items_, &group_, 0, nullptr, event),
        "launch a kernel");
}

int64_t largest_group_of(const Properties& device) {
  const int64_t limit = std::min({int64_t{256}, device.largest_group, device.local_bytes / local_bytes_per_item});
  return static_cast<int64_t>(std::bit_floor<uint64_t>(limit));
}

Compiled compile_kernels(Context& context, const std::function<std::vector<KernelSource>(int64_t)>& write) {
  const Properties& device = context.properties();
  for (int64_t group = largest_group_of(device); group > 0; group /= 2) {
    std::vector<KernelSource> sources = write(group);
    std::vector<Launch> launches;
    for (OwnedKernel& kernel : context.programs().kernels(sources)) {
      const KernelSource& source = sources[launches.size()];
      const auto allowed =
          query<size_t>(api().clGetKernelWorkGroupInfo, kernel.get(), device.id, CL_KERNEL_WORK_GROUP_SIZE);
      if (std::cmp_less(allowed, source.group())) break;
      launches.emplace_back(std::move(kernel), source);
    }
    if (launches.size() == sources.size()) return {std::move(sources), std::move(launches)};
  }
  fail(ErrorKind::device, device.name, " cannot run the kernels with work-groups of any size");
}

}  // namespace tercel::opencl

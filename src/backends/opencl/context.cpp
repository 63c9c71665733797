#include "backends/opencl/context.hpp"

#include <array>
#include <utility>

#include "backends/opencl/kernels.hpp"
#include "backends/opencl/launch.hpp"

namespace tercel::opencl {
namespace {

std::atomic<int64_t> contexts_made = 0;

}  // namespace

Context::Context(std::string name, cl_device_id device, OwnedContext context, OwnedQueue queue)
    : name_(std::move(name)),
      serial_(contexts_made++),
      properties_(device),
      context_(std::move(context)),
      queue_(std::move(queue)),
      programs_(context_.get(), properties_) {
  note_driver_started();
}

Context::Location Context::locate(const std::byte* address) const {
  const std::scoped_lock lock(mutex_);
  const auto& [start, buffer] = *std::prev(by_address_.upper_bound(address));
  return {buffer, address - start};
}

void Context::upload(const std::byte* from, std::byte* to, int64_t bytes) {
  if (bytes == 0) return;
  const auto [buffer, offset] = locate(to);
  host_bytes_ += bytes;
  check(api().clEnqueueWriteBuffer(queue(), buffer, CL_FALSE, offset, bytes, from, 0, nullptr, nullptr),
        "write a buffer");
}

void Context::download(const std::byte* from, std::byte* to, int64_t bytes) {
  if (bytes == 0) return finish();
  const auto [buffer, offset] = locate(from);
  host_bytes_ += bytes;
  check(api().clEnqueueReadBuffer(queue_to_block_on(), buffer, CL_TRUE, offset, bytes, to, 0, nullptr, nullptr),
        "read a buffer");
}

void Context::copy(const Array& from, const Array& to) {
  const int64_t element = size_of(from.type);
  const int64_t bytes = from.shape().count() * element;
  if (bytes == 0) return;
  if (from.layout.is_dense() && to.layout.is_dense()) {
    const Location source = locate(from.data + from.layout.offset * element);
    const Location target = locate(to.data + to.layout.offset * element);
    return check(api().clEnqueueCopyBuffer(queue(), source.buffer, target.buffer, source.offset, target.offset, bytes,
                                           0, nullptr, nullptr),
                 "copy a buffer");
  }
  const auto write = [&](int64_t group) {
    const Target target{*this, group, /*is_specialised=*/false};
    return std::vector{copy_kernel(target, {from.type, from.layout, 0}, {to.type, to.layout, 1}, /*is_aligned=*/false)};
  };
  const std::array blocks{from.data, to.data};
  compile_kernels(*this, write).launches[0].enqueue(*this, blocks.data(), queue());
}

}  // namespace tercel::opencl

#include "differential/guarded_tensor.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "base/arithmetic.hpp"
#include "runtime/state.hpp"

namespace tercel::test {
namespace {

// In every byte of a float, this makes a NaN.
constexpr int filler = 0xFF;

void check(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

// Gaps between rows, and at times the axes in another order or reversed.
void scatter(TensorDesc& desc, Random& random) {
  const int rank = desc.shape.rank();
  const bool keeps_order = random.one_in(2);
  const Dims order = random.permutation(rank);
  desc.strides = Dims::filled(rank, 0);
  int64_t stride = size_of(desc.type) * (random.one_in(5) ? 2 : 1);
  for (int i = rank - 1; i >= 0; --i) {
    const int64_t axis = keeps_order ? i : order[i];
    const bool is_reversed = random.one_in(8);
    desc.strides[axis] = is_reversed ? -stride : stride;
    if (is_reversed) desc.offset += stride * (desc.shape[axis] - 1);
    stride = stride * desc.shape[axis] + size_of(desc.type) * random.pick({0, 0, 1, 5});
  }
}

}  // namespace

GuardedTensor::GuardedTensor(const Tensor& like, Random& random, Device device) {
  TensorDesc desc{.type = like.type(), .shape = like.shape()};
  if (like.shape().count() > 0 && random.one_in(3)) scatter(desc, random);
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t bytes = desc.storage_bytes();
  const int64_t room = round_up(bytes + 1, page);
  void* pages = mmap(nullptr, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  check(pages != MAP_FAILED);
  const std::shared_ptr<void> owner(pages, [=](void* mapped) { munmap(mapped, room + 2 * page); });
  accessible_ = {static_cast<std::byte*>(pages) + page, static_cast<size_t>(room)};
  check(mprotect(accessible_.data(), room, PROT_READ | PROT_WRITE) == 0);
  std::memset(accessible_.data(), filler, room);
  std::byte* start = accessible_.data() + (random.one_in(4) ? 0 : room - bytes);
  whole_ = Tensor::import(Device::cpu(), {.type = DType::uint8, .shape = {room}},
                          {accessible_.data(), accessible_.size(), owner});
  if (device.is_host()) {
    tensor_ = Tensor::import(Device::cpu(), desc, {start, static_cast<size_t>(bytes), owner});
  } else {
    whole_ = copy_of(whole_, device);
    desc.offset += start - accessible_.data();
    tensor_ = Tensor::import(device, desc, OpenClBuffer{whole_.native_handle()});
  }
}

void GuardedTensor::freeze(const Tensor& values) const {
  copy(values, tensor_);
  if (tensor_.device().is_host()) check(mprotect(accessible_.data(), accessible_.size(), PROT_READ) == 0);
}

bool GuardedTensor::wipe() const {
  const Tensor blank(Device::cpu(), {.type = tensor_.type(), .shape = tensor_.shape()});
  std::memset(blank.native_handle(), filler, blank.desc().storage_bytes());
  copy(blank, tensor_);
  const Mapping bytes = whole_.map(Access::read);
  return std::ranges::all_of(std::span(bytes.data(), accessible_.size()),
                             [](std::byte byte) { return byte == std::byte{filler}; });
}

}  // namespace tercel::test

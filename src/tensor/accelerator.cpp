#include "tensor/accelerator.hpp"

#include <algorithm>

namespace tercel {

std::shared_ptr<std::byte> allocate_on(Accelerator* accelerator, int64_t bytes) {
  if (!accelerator) return allocate_pages(bytes);
  const auto storage = accelerator->allocate(std::max<int64_t>(bytes, 1));
  return {storage, storage->address};
}

void transfer(const Array& from, Accelerator* source, const Array& to, Accelerator* target) {
  if (!source && !target) return copy_elements(from, to);
  const int64_t bytes = from.shape().count() * size_of(from.type);
  if (bytes == 0) return;
  const auto start = [](const Array& array) { return array.data + array.layout.offset * size_of(array.type); };
  const bool is_dense = from.layout.is_dense();
  if (source == target) {
    target->copy(from, to);
    target->finish();
  } else if (is_dense && to.layout.is_dense() && !target) {
    source->download(start(from), start(to), bytes);
  } else if (is_dense && to.layout.is_dense() && !source) {
    target->upload(start(from), start(to), bytes);
    target->finish();
  } else {
    // Only dense elements cross, and only to or from the host.
    Accelerator* middle = !is_dense ? source : source ? nullptr : target;
    const auto room = allocate_on(middle, bytes);
    const Array dense{from.type, Strided::dense(from.shape()), room.get()};
    transfer(from, source, dense, middle);
    transfer(dense, middle, to, target);
  }
}

void poison_on(Accelerator* accelerator, std::span<std::byte> bytes) {
  std::byte ones{0xFF};
  const int64_t size = std::ssize(bytes);
  transfer({DType::uint8, {{size}, {0}}, &ones}, nullptr, array_of_bytes(bytes.data(), size), accelerator);
}

}  // namespace tercel

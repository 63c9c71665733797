#include "base/memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <new>
#include <system_error>

#include "base/arithmetic.hpp"

namespace tercel {
namespace {

[[noreturn]] void out_of_memory(int64_t bytes) { fail(ErrorKind::out_of_memory, "cannot allocate ", bytes, " bytes"); }

[[noreturn]] void unreadable(int code) {
  fail(ErrorKind::io, "cannot read the file: ", std::generic_category().message(code));
}

std::shared_ptr<std::byte> own_mapping(void* start, size_t bytes) {
  return {static_cast<std::byte*>(start), [bytes](std::byte* data) { munmap(data, bytes); }};
}

}  // namespace

std::shared_ptr<std::byte> allocate_bytes(int64_t bytes) {
  static constexpr std::align_val_t alignment{cache_line};
  void* data = operator new(bytes, alignment, std::nothrow);
  if (data == nullptr) out_of_memory(bytes);
  return {static_cast<std::byte*>(data), [](std::byte* block) { operator delete(block, alignment); }};
}

std::shared_ptr<std::byte> allocate_pages(int64_t bytes) {
  if (bytes < huge_page / 4) return allocate_bytes(bytes);
  const int64_t mapped = checked_add(bytes, 2 * huge_page);
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) out_of_memory(bytes);
  const auto mapping = own_mapping(start, mapped);
  std::byte* aligned = mapping.get() + (-reinterpret_cast<uintptr_t>(start) & (huge_page - 1));
  madvise(aligned, round_up(bytes, huge_page), MADV_HUGEPAGE);  // a hint: where it is refused, small pages serve
  return {mapping, aligned};
}

SharedBytes copy_bytes(std::span<const std::byte> bytes) {
  const auto data = allocate_bytes(std::ssize(bytes));
  std::copy(bytes.begin(), bytes.end(), data.get());
  return {{data.get(), bytes.size()}, data};
}

SharedBytes map_file(const std::filesystem::path& path) {
  int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) unreadable(errno);
  const std::unique_ptr<int, void (*)(int*)> closer(&descriptor, [](int* open_file) { close(*open_file); });
  struct stat status{};
  if (fstat(descriptor, &status) != 0) unreadable(errno);
  if (S_ISDIR(status.st_mode)) unreadable(EISDIR);
  if (!S_ISREG(status.st_mode)) fail(ErrorKind::io, "cannot read the file: it is not a regular file");
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) unreadable(errno);
  const auto mapping = own_mapping(start, size);
  return {{mapping.get(), size}, mapping};
}

std::byte* GrowingBlock::grow(int64_t bytes, const Allocate& allocate) {
  *this = {};  // first, so that the old and the new never add up
  // A decoder needs a little more with each token. Pages that stay untouched cost nothing.
  const int64_t ample = checked_add(bytes, bytes / 8);
  data_ = allocate(ample);
  size_ = ample;
  return data_.get();
}

}  // namespace tercel

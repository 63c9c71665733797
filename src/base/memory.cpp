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
#include "base/budget.hpp"
#include "base/file_pages.hpp"

namespace tercel {
namespace {

[[noreturn]] void out_of_memory(int64_t bytes) { fail(ErrorKind::out_of_memory, "cannot allocate ", bytes, " bytes"); }

[[noreturn]] void unreadable(int code) {
  fail(ErrorKind::io, "cannot read the file: ", std::generic_category().message(code));
}

struct Mapped {
  void operator()(std::byte* /*data*/) const { munmap(start, bytes); }

  std::byte* start;
  int64_t bytes;
  bool is_file;
  Charge charge;
};

std::shared_ptr<std::byte> own_mapping(void* start, int64_t bytes, bool is_file, Charge charge) {
  return {static_cast<std::byte*>(start), Mapped{static_cast<std::byte*>(start), bytes, is_file, std::move(charge)}};
}

}  // namespace

std::shared_ptr<std::byte> allocate_bytes(int64_t bytes) {
  static constexpr std::align_val_t alignment{cache_line};
  Charge charge(bytes);
  void* data = operator new(bytes, alignment, std::nothrow);
  if (data == nullptr) out_of_memory(bytes);
  return {static_cast<std::byte*>(data),
          [charge = std::move(charge)](std::byte* block) { operator delete(block, alignment); }};
}

std::shared_ptr<std::byte> allocate_pages(int64_t bytes) {
  if (bytes < huge_page / 2) return allocate_bytes(bytes);
  Charge charge(bytes);
  const int64_t mapped = checked_add(bytes, 2 * huge_page);
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) out_of_memory(bytes);
  const auto mapping = own_mapping(start, mapped, false, std::move(charge));
  std::byte* aligned = mapping.get() + (-reinterpret_cast<uintptr_t>(start) & (huge_page - 1));
  // A hint: where it is refused, small pages serve. So they do for an end that would leave most of a huge one empty.
  madvise(aligned, (bytes + huge_page / 2) / huge_page * huge_page, MADV_HUGEPAGE);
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
  if (start == MAP_FAILED) errno == ENOMEM ? out_of_memory(status.st_size) : unreadable(errno);
  const auto mapping = own_mapping(start, status.st_size, true, Charge(0));
  return {{mapping.get(), size}, mapping};
}

void release_file_pages(const SharedBytes& part) {
  constexpr int64_t neighbourhood = 64 << 10;  // whole pages on any system
  const Mapped* file = std::get_deleter<Mapped>(part.owner);
  if (file == nullptr || !file->is_file || std::ssize(part.bytes) < neighbourhood / 4) return;
  const int64_t first = part.bytes.data() - file->start;
  const int64_t begin = std::max<int64_t>(first / neighbourhood - 1, 0) * neighbourhood;
  const int64_t end = std::min(round_up(first + std::ssize(part.bytes), neighbourhood), file->bytes);
  madvise(file->start + begin, end - begin, MADV_DONTNEED);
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

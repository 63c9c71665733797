#include "exhaustion/scarcity.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace {

std::atomic<bool> is_scarce = false;
std::atomic<bool> is_lasting = false;
std::atomic<int64_t> left = 0;
std::atomic<int64_t> live = 0;

bool must_fail() {
  if (!is_scarce) return false;
  const int64_t successes = left--;
  return is_lasting ? successes <= 0 : successes == 0;
}

void* take(size_t bytes, std::align_val_t alignment = std::align_val_t{alignof(std::max_align_t)}) {
  void* block = nullptr;
  if (must_fail() || posix_memalign(&block, std::max(static_cast<size_t>(alignment), sizeof block), bytes) != 0)
    return nullptr;
  ++live;
  return block;
}

void* or_throw(void* block) { return block != nullptr ? block : throw std::bad_alloc(); }

void give_back(void* block) {
  if (block != nullptr) --live;
  std::free(block);
}

}  // namespace

void tercel::test::begin_scarcity(int64_t successes, bool lasts) {
  left = successes;
  is_lasting = lasts;
  is_scarce = true;
}

int64_t tercel::test::end_scarcity() {
  is_scarce = false;
  return left;
}

int64_t tercel::test::live_allocations() { return live; }

// A sanitizer has its own of every form, so none may be left to the default.
// NOLINTBEGIN(readability-named-parameter, readability-identifier-naming, bugprone-macro-parentheses)
#define TERCEL_REPLACE(NEW, DELETE)                                                                        \
  void* NEW(size_t bytes) { return or_throw(take(bytes)); }                                                \
  void* NEW(size_t bytes, std::align_val_t to) { return or_throw(take(bytes, to)); }                       \
  void* NEW(size_t bytes, const std::nothrow_t&) noexcept { return take(bytes); }                          \
  void* NEW(size_t bytes, std::align_val_t to, const std::nothrow_t&) noexcept { return take(bytes, to); } \
  void DELETE(void* block) noexcept { give_back(block); }                                                  \
  void DELETE(void* block, size_t) noexcept { give_back(block); }                                          \
  void DELETE(void* block, std::align_val_t) noexcept { give_back(block); }                                \
  void DELETE(void* block, size_t, std::align_val_t) noexcept { give_back(block); }
TERCEL_REPLACE(operator new, operator delete)
TERCEL_REPLACE(operator new[], operator delete[])

// The linker's --wrap leads the library here. It refuses hidden ones where a sanitizer's library maps memory too.
#pragma GCC visibility push(default)
extern "C" {
decltype(mmap) __real_mmap;
decltype(munmap) __real_munmap;

void* __wrap_mmap(void* address, size_t bytes, int protection, int flags, int descriptor, off_t offset) {
  if (must_fail()) return errno = ENOMEM, MAP_FAILED;
  void* start = __real_mmap(address, bytes, protection, flags, descriptor, offset);
  if (start != MAP_FAILED) ++live;
  return start;
}

int __wrap_munmap(void* start, size_t bytes) { return --live, __real_munmap(start, bytes); }
}
#pragma GCC visibility pop
// NOLINTEND(readability-named-parameter, readability-identifier-naming, bugprone-macro-parentheses)

#include "unit/allocation_counter.hpp"

#include <atomic>
#include <cerrno>
#include <cstddef>

namespace {
std::atomic<int64_t> allocations = 0;
}  // namespace

int64_t tercel::test::allocations_so_far() { return allocations; }

// The names are the C library's and the sanitizers'.
// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)

// A sanitizer has replaced the allocator already, and calls this.
void __sanitizer_malloc_hook(const volatile void* /*data*/, size_t /*bytes*/) { ++allocations; }

#else

void* __libc_malloc(size_t bytes);
void* __libc_calloc(size_t count, size_t bytes);
void* __libc_realloc(void* data, size_t bytes);
void* __libc_memalign(size_t alignment, size_t bytes);

void* malloc(size_t bytes) noexcept {
  ++allocations;
  return __libc_malloc(bytes);
}

void* calloc(size_t count, size_t bytes) noexcept {
  ++allocations;
  return __libc_calloc(count, bytes);
}

void* realloc(void* data, size_t bytes) noexcept {
  ++allocations;
  return __libc_realloc(data, bytes);
}

void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  ++allocations;
  return __libc_memalign(alignment, bytes);
}

int posix_memalign(void** data, size_t alignment, size_t bytes) noexcept {
  *data = aligned_alloc(alignment, bytes);
  return *data == nullptr ? ENOMEM : 0;
}

#endif
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>

namespace tercel {

inline constexpr int64_t cache_line = 64;
inline constexpr int64_t huge_page = int64_t{2} << 20;

// Uninitialised, and aligned to a cache line. Both count against the current memory limit.
std::shared_ptr<std::byte> allocate_bytes(int64_t bytes);
// For memory that every run walks through: on huge pages where it is large enough and the system has them.
std::shared_ptr<std::byte> allocate_pages(int64_t bytes);

// Read-only bytes, and what keeps them alive.
struct SharedBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

SharedBytes copy_bytes(std::span<const std::byte> bytes);
// Throws ErrorKind::io with the system's reason, but without the path.
SharedBytes map_file(const std::filesystem::path& path);

// Memory that only grows, and loses its content when it does.
class GrowingBlock {
 public:
  using Allocate = std::function<std::shared_ptr<std::byte>(int64_t bytes)>;

  std::byte* reserve(int64_t bytes) { return holds(bytes) ? data_.get() : grow(bytes, allocate_pages); }
  bool holds(int64_t bytes) const { return bytes <= size_ && data_; }
  std::byte* grow(int64_t bytes, const Allocate& allocate);
  std::span<std::byte> bytes() const { return {data_.get(), static_cast<size_t>(size_)}; }

 private:
  std::shared_ptr<std::byte> data_;
  int64_t size_ = 0;
};

}  // namespace tercel

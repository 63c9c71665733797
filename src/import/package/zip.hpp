#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "base/memory.hpp"

namespace tercel::package {

// A zip archive in memory, which other bytes may precede.
class Zip {
 public:
  // For each member's name, where minizip finds it.
  using Members = std::map<std::string, std::pair<uint64_t, uint64_t>>;

  // None if the bytes do not end in an archive.
  static std::optional<Zip> open(SharedBytes bytes);

  const Members& members() const { return members_; }
  bool has(const std::string& name) const { return members_.contains(name); }
  // Throws if the member is corrupt, or if all that was read would pass the limit on unpacking.
  SharedBytes read(const std::string& name);

 private:
  std::shared_ptr<void> handle_;
  Members members_;
  uint64_t most_bytes_ = 0;
  uint64_t bytes_read_ = 0;
};

}  // namespace tercel::package

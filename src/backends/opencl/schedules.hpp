#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>

#include "backends/opencl/schedule.hpp"

namespace tercel::opencl {

// A device's best schedule for each product: the one that tuning found, in any process, or else the cost model's. Any
// thread may call any member.
class Schedules {
 public:
  using Table = std::map<Product, Schedule>;
  explicit Schedules(const Properties& device) : device_(device) {}

  Schedule best(const Product& product);
  // Adds them to those on the disk.
  void keep(Table tuned);
  // Changes whenever `best` may.
  int64_t version() const { return version_; }

 private:
  std::string key() const;
  Table load() const;

  const Properties& device_;
  std::atomic<int64_t> version_ = 0;
  std::mutex mutex_;
  std::optional<Table> tuned_;
  // A decoder plans the same products again for each token.
  Table recent_;
};

}  // namespace tercel::opencl

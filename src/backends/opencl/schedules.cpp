#include "backends/opencl/schedules.hpp"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "base/disk_cache.hpp"

namespace tercel::opencl {
namespace {

// As it lies on the disk.
struct Record {
  Product product;
  Schedule schedule;
};
static_assert(std::has_unique_object_representations_v<Record>);

}  // namespace

std::string Schedules::key() const {
  return text("schedules ", sizeof(Record), ' ', device_.has_ptx, device_.has_fast_local_memory, ' ',
              device_.chain_groups, '\n', device_.identity);
}

Schedules::Table Schedules::load() const {
  const std::string bytes = load_cached(key()).value_or("");
  Table table;
  for (size_t at = 0; at + sizeof(Record) <= bytes.size(); at += sizeof(Record)) {
    Record record{};
    std::memcpy(&record, &bytes[at], sizeof record);
    table[record.product] = record.schedule;
  }
  return table;
}

Schedule Schedules::best(const Product& product) {
  constexpr size_t most_recent = 4096;
  const std::scoped_lock lock(mutex_);
  if (const auto known = recent_.find(product); known != recent_.end()) return known->second;
  if (recent_.size() == most_recent) recent_.clear();
  if (!tuned_) tuned_ = load();
  const std::vector<Schedule> all = candidates(product, device_);
  const auto tuned = tuned_->find(product);
  // Another release may have had other kernels.
  const bool is_tuned = tuned != tuned_->end() && std::ranges::count(all, tuned->second) > 0;
  return recent_[product] = is_tuned ? tuned->second : cheapest(all, product, device_);
}

void Schedules::keep(Table tuned) {
  const std::scoped_lock lock(mutex_);
  tuned.merge(load());
  if (tuned_) tuned.merge(*tuned_);
  std::string bytes;
  for (const auto& [product, schedule] : tuned) {
    const Record record{product, schedule};
    bytes.append(reinterpret_cast<const char*>(&record), sizeof record);
  }
  store_cached(key(), bytes);
  tuned_ = std::move(tuned);
  recent_.clear();
  ++version_;
}

}  // namespace tercel::opencl

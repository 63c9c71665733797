#include "runtime/plan_cache.hpp"

#include <algorithm>
#include <utility>

#include "backends/reference/reference.hpp"

namespace tercel {

PlanCache::PlanCache(Program program) : program_(std::move(program)), constants_(reference::evaluate) {}

std::shared_ptr<const KeyedStage> PlanCache::find(const std::string& key) {
  const std::scoped_lock lock(listing_);
  const auto found = std::find_if(stages_.begin(), stages_.end(), [&](const auto& stage) { return stage->key == key; });
  if (found == stages_.end()) return nullptr;
  stages_.splice(stages_.begin(), stages_, found);
  return stages_.front();
}

std::shared_ptr<const KeyedStage> PlanCache::add(const std::string& key, const Backend& backend,
                                                 const std::function<Checkpoint(ConstantPool&)>& start) {
  const std::scoped_lock planning(planning_);
  if (auto stage = find(key)) return stage;
  auto stage =
      std::make_shared<KeyedStage>(KeyedStage{plan_stage(program_, start(constants_), constants_, backend), key});
  const std::scoped_lock listing(listing_);
  stages_.push_front(stage);
  if (stages_.size() > capacity) stages_.pop_back();
  return stage;
}

}  // namespace tercel

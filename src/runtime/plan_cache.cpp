#include "runtime/plan_cache.hpp"

#include <algorithm>
#include <utility>

#include "backends/reference/reference.hpp"
#include "base/error.hpp"

namespace tercel {

namespace {

// A plan's memory goes with its nodes.
int64_t bytes_of(const Stage& stage) {
  int64_t nodes = 0;
  for (const SplitPlan::Segment& segment : stage.plan->segments()) nodes += 8 + segment.plan->graph().size();
  return nodes * 1600;
}

// Plans may take a twentieth of what the constants do, and this in any case.
int64_t room_for_plans(const Program& program) {
  constexpr int64_t least_bytes = 1 << 20;
  int64_t bytes = 0;
  for (const ConstantPtr& constant : program.constants)
    bytes += constant ? constant->shape().count() / 20 * size_of(constant->type()) : 0;
  return std::max(bytes, least_bytes);
}

}  // namespace

struct PlanCache::Planning {
  // Held while planning, which lookups need not wait for.
  std::mutex mutex;
  ConstantPool constants{reference::evaluate};
};

PlanCache::PlanCache(Program program, std::shared_ptr<Planning> planning)
    : program_(std::move(program)),
      code_(program_, program_.operations),
      planning_(planning ? std::move(planning) : std::make_shared<Planning>()),
      initial_values_(with_place([&] { return program_.source; },
                                 [&] { return tercel::initial_values(program_, planning_->constants); })),
      room_(room_for_plans(program_)) {}

std::shared_ptr<PlanCache> PlanCache::plans_of(const Signature& signature) {
  const std::scoped_lock lock(planning_->mutex);
  std::shared_ptr<PlanCache>& plans = signatures_[&signature];
  if (plans) return plans;
  std::string source = text(program_.source, ": signature \"", signature.name, '"');
  Program program = with_place([&] { return source; }, signature.read);
  program.source = source;
  return plans = std::make_shared<PlanCache>(std::move(program), planning_);
}

std::shared_ptr<PlanCache> PlanCache::variant(const std::function<Program()>& read) {
  const std::scoped_lock lock(planning_->mutex);
  return std::make_shared<PlanCache>(with_place([&] { return program_.source; }, read), planning_);
}

std::shared_ptr<const KeyedStage> PlanCache::find(const std::string& key) {
  const std::scoped_lock lock(listing_);
  const auto found = std::find_if(stages_.begin(), stages_.end(), [&](const auto& stage) { return stage->key == key; });
  if (found == stages_.end()) return nullptr;
  stages_.splice(stages_.begin(), stages_, found);
  return stages_.front();
}

bool PlanCache::has_key_from(const std::string& start) {
  const std::scoped_lock lock(listing_);
  return std::ranges::any_of(stages_, [&](const auto& stage) { return stage->key.starts_with(start); });
}

std::shared_ptr<const KeyedStage> PlanCache::add(const std::string& key, const Planner& planner,
                                                 const std::function<Checkpoint(ConstantPool&)>& start) {
  const std::scoped_lock planning(planning_->mutex);
  if (auto stage = find(key)) return stage;
  Checkpoint checkpoint = start(planning_->constants);
  auto stage = std::make_shared<KeyedStage>(
      KeyedStage{plan_stage(code_, foldings_, checkpoint, planning_->constants, planner), key});
  stage->start = std::move(checkpoint);
  const std::scoped_lock listing(listing_);
  stages_.push_front(stage);
  // However large the model, two plans stay, such as a decoder's for its prompt and for its next token.
  for (room_ -= bytes_of(*stage); room_ < 0 && stages_.size() > 2; stages_.pop_back()) {
    room_ += bytes_of(*stages_.back());
  }
  return stage;
}

}  // namespace tercel

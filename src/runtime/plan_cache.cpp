#include "runtime/plan_cache.hpp"

#include <algorithm>
#include <utility>

#include "backends/reference/reference.hpp"
#include "base/error.hpp"
#include "base/float_mode.hpp"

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

struct Constants : ConstantPool {
  Constants() : ConstantPool(reference::evaluate) {}
};

}  // namespace

struct PlanCache::Planning {
  // Held by whoever reads the file or plans, whose results must not depend on the caller's rounding.
  struct Turn {
    LockedCache<Constants>::Access constants;
    FloatMode mode{Denormals::kept};
  };
  Turn take_turn() { return {constants.lock()}; }

  LockedCache<Constants> constants;
};

PlanCache::PlanCache(Program program, std::shared_ptr<Planning> planning)
    : program_(std::move(program)),
      code_(program_, program_.operations),
      planning_(planning ? std::move(planning) : std::make_shared<Planning>()),
      initial_values_(with_place([&] { return program_.source; },
                                 [&] { return tercel::initial_values(program_, *planning_->take_turn().constants); })),
      room_(room_for_plans(program_)) {}

std::shared_ptr<PlanCache> PlanCache::plans_of(const Signature& signature) {
  const auto turn = planning_->take_turn();
  const auto replays = replays_.lock();
  std::shared_ptr<PlanCache>& plans = replays->signatures[&signature];
  if (plans) return plans;
  std::string source = text(program_.source, ": signature \"", signature.name, '"');
  Program program = with_place([&] { return source; }, signature.read);
  program.source = source;
  return plans = std::make_shared<PlanCache>(std::move(program), planning_);
}

std::shared_ptr<PlanCache> PlanCache::variant(const std::function<Program()>& read) {
  const auto turn = planning_->take_turn();
  return std::make_shared<PlanCache>(with_place([&] { return program_.source; }, read), planning_);
}

std::shared_ptr<const KeyedStage> PlanCache::find(const std::string& key) {
  const auto recent = recent_.lock();
  auto& stages = recent->stages;
  const auto found = std::ranges::find_if(stages, [&](const auto& stage) { return stage->key == key; });
  if (found == stages.end()) return nullptr;
  stages.splice(stages.begin(), stages, found);
  return stages.front();
}

bool PlanCache::has_key_from(const std::string& start) {
  return std::ranges::any_of(recent_.lock()->stages, [&](const auto& stage) { return stage->key.starts_with(start); });
}

std::shared_ptr<const KeyedStage> PlanCache::add(const std::string& key, const Planner& planner,
                                                 const std::function<Checkpoint(ConstantPool&)>& start) {
  const auto turn = planning_->take_turn();
  if (auto stage = find(key)) return stage;
  const auto replays = replays_.lock();
  replays->foldings.resize(code_.commands().size());
  Checkpoint checkpoint = start(*turn.constants);
  auto stage = std::make_shared<KeyedStage>(
      KeyedStage{plan_stage(code_, replays->foldings, checkpoint, *turn.constants, planner), key});
  stage->start = std::move(checkpoint);
  const auto recent = recent_.lock();
  auto& [stages, bytes] = *recent;
  stages.push_front(stage);
  // However large the model, two plans stay, such as a decoder's for its prompt and for its next token.
  for (bytes += bytes_of(*stage); bytes > room_ && stages.size() > 2; stages.pop_back())
    bytes -= bytes_of(*stages.back());
  return stage;
}

}  // namespace tercel

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/memory.hpp"
#include "runtime/bindings.hpp"
#include "runtime/plan_cache.hpp"

namespace tercel {

// Walks a run's stages, in memory that only grows.
class Executor {
 public:
  // Runs a step in the executor's stead.
  using StepRunner = std::function<void(const Plan& plan, const Step& step, const Frame& frame)>;

  Executor(PlanCache& plans, std::unique_ptr<const Backend> backend);
  const Backend& backend() const { return *backend_; }

  // The first stage for the bound inputs.
  const Stage& prepare(const Bindings& bindings);
  void run(Bindings& bindings, const StepRunner& run_step = nullptr);

  MemoryUse memory_use() const;
  void poison();

 private:
  template <class Start>
  const Stage& enter_stage(const Start& start);
  void execute(const Plan& plan, std::span<std::byte* const> outputs, const StepRunner& run_step);
  const Stage& run_to_next_stage(const Stage& stage, const Checkpoint& next, const StepRunner& run_step);

  PlanCache& plans_;
  std::unique_ptr<const Backend> backend_;
  std::string backend_key_;
  std::string key_;
  // The first `depth_` are this run's. Those of the last run are tried before the shared cache.
  std::vector<std::shared_ptr<const KeyedStage>> stages_;
  size_t depth_ = 0;

  GrowingBlock arena_;
  GrowingBlock scratch_;
  std::vector<std::byte*> blocks_;
  // By slot: where the model's inputs and the values saved by earlier stages are.
  std::vector<std::byte*> slot_data_;
  std::vector<GrowingBlock> saved_;
  GrowingBlock answer_;
  std::vector<std::byte*> stage_outputs_;
};

}  // namespace tercel

#pragma once

#include <array>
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

  const MemoryUse& memory_use() const { return memory_use_; }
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
  // This run's stages so far, and the last run's, which are tried before the shared cache and keep weights packed.
  std::vector<std::shared_ptr<const KeyedStage>> stages_;
  std::vector<std::shared_ptr<const KeyedStage>> last_stages_;
  MemoryUse memory_use_;
  GrowingBlock arena_;
  GrowingBlock scratch_;
  std::vector<std::byte*> blocks_;
  // By slot: where the model's inputs and the values saved by earlier stages are.
  std::vector<std::byte*> slot_data_;
  // The model's inputs, and then its variables.
  std::vector<Slot> input_slots_;
  // A loop reads one of the two while it writes the other.
  std::vector<std::array<GrowingBlock, 2>> saved_;
  std::vector<Slot> saved_slots_;
  std::vector<std::vector<std::byte>> stacks_;
  GrowingBlock answer_;
  std::vector<std::byte*> stage_outputs_;
};

}  // namespace tercel

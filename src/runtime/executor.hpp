#pragma once

#include <array>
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
  // What passes between stages lies in the memory of the team's first member. Both must outlive the executor.
  Executor(PlanCache& plans, const Team& team);

  // The first stage for the bound inputs.
  const Stage& prepare(const Bindings& bindings);
  void run(Bindings& bindings, const RunHooks& hooks = {});
  // A run in two parts, between which the accelerators are at work by themselves. After a failure in either, `settle`
  // must be called, since the caller may free its tensors as soon as it has the error.
  void begin(Bindings& bindings, const RunHooks& hooks);
  void end(Bindings& bindings, const RunHooks& hooks);
  void settle() noexcept { workspace_.settle(); }
  const Team& team() const { return team_; }

  // These are for the last run, or `prepare`.
  std::span<const std::shared_ptr<const KeyedStage>> stages() const { return stages_; }
  const MemoryUse& memory_use() const { return memory_use_; }
  void poison() { workspace_.poison(); }

 private:
  // A loop's pieces so far.
  struct Pile {
    GrowingBlock memory;
    int64_t bytes = 0;
    // Where an accelerator writes the next one, since the end of the others is not aligned.
    GrowingBlock piece;
  };

  std::byte* reserve(GrowingBlock& block, int64_t bytes) { return reserve_on(accelerator_, block, bytes); }
  const std::shared_ptr<Budget>& budget() const { return plans_.program().budget; }
  std::byte* make_room(Pile& pile, int64_t bytes);
  std::span<const std::byte> read_answer(int64_t bytes);
  void begin_key(const Bindings& bindings);
  void begin_last_stage(Bindings& bindings, const RunHooks& hooks);
  const Stage& enter_first_stage(const Bindings& bindings, const Planner& planner);
  template <class Start>
  const Stage& enter_stage(const Planner& planner, const Start& start);
  const Stage& run_to_next_stage(const Stage& stage, const Checkpoint& next, const RunHooks& hooks);

  PlanCache& plans_;
  const Team& team_;
  Accelerator* accelerator_;
  std::string key_;
  // This run's stages so far, and the last run's, which are tried before the shared cache and keep weights packed.
  std::vector<std::shared_ptr<const KeyedStage>> stages_;
  std::vector<std::shared_ptr<const KeyedStage>> last_stages_;
  MemoryUse memory_use_;
  Workspace workspace_;
  // By slot: where the model's inputs and the values saved by earlier stages are.
  std::vector<std::byte*> slot_data_;
  // The model's inputs, and then its variables.
  std::vector<Slot> input_slots_;
  // A loop reads one of the two while it writes the other.
  std::vector<std::array<GrowingBlock, 2>> saved_;
  std::vector<Slot> saved_slots_;
  std::vector<Pile> stacks_;
  GrowingBlock answer_;
  GrowingBlock downloaded_answer_;
  std::vector<std::byte*> stage_outputs_;
  // Between `begin` and `end`.
  const SplitPlan* last_plan_ = nullptr;
  Addresses outputs_;
};

}  // namespace tercel

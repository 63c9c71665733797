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

  // All of a run's memory lies on `accelerator`, or on the host if that is null.
  Executor(PlanCache& plans, std::unique_ptr<const Backend> backend, Accelerator* accelerator);
  const Backend& backend() const { return *backend_; }

  // The first stage for the bound inputs.
  const Stage& prepare(const Bindings& bindings);
  void run(Bindings& bindings, const StepRunner& run_step = nullptr);

  const MemoryUse& memory_use() const { return memory_use_; }
  void poison();

 private:
  // A loop's pieces so far.
  struct Pile {
    GrowingBlock memory;
    int64_t bytes = 0;
    // Where an accelerator writes the next one, since the end of the others is not aligned.
    GrowingBlock piece;
  };

  std::byte* reserve(GrowingBlock& block, int64_t bytes) { return reserve_on(accelerator_, block, bytes); }
  std::byte* make_room(Pile& pile, int64_t bytes);
  std::span<const std::byte> read_answer(int64_t bytes);
  void run_stages(Bindings& bindings, const StepRunner& run_step);
  template <class Start>
  const Stage& enter_stage(const Start& start);
  void execute(const Plan& plan, std::span<std::byte* const> outputs, const StepRunner& run_step);
  const Stage& run_to_next_stage(const Stage& stage, const Checkpoint& next, const StepRunner& run_step);

  PlanCache& plans_;
  std::unique_ptr<const Backend> backend_;
  Accelerator* accelerator_;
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
  std::vector<Pile> stacks_;
  GrowingBlock answer_;
  GrowingBlock downloaded_answer_;
  std::vector<std::byte*> stage_outputs_;
};

}  // namespace tercel

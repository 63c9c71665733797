#include "runtime/executor.hpp"

#include <algorithm>
#include <utility>

#include "base/denormals.hpp"
#include "base/error.hpp"

namespace tercel {
namespace {

template <class T>
void append_bytes(std::string& key, std::span<const T> values) {
  key.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

}  // namespace

Executor::Executor(PlanCache& plans, std::unique_ptr<const Backend> backend)
    : plans_(plans),
      backend_(std::move(backend)),
      backend_key_(text(backend_->description(), backend_->threads(), ':')),
      slot_data_(plans.program().constants.size()) {}

// The stage for `key_`, which is planned from `start` if nobody has it.
template <class Start>
const Stage& Executor::enter_stage(const Start& start) {
  if (stages_.size() == depth_) stages_.emplace_back();
  if (!stages_[depth_] || stages_[depth_]->key != key_) {
    auto found = plans_.find(key_);
    stages_[depth_] = found ? std::move(found) : plans_.add(key_, *backend_, start);
  }
  const Stage& stage = *stages_[depth_++];
  arena_.reserve(stage.plan->memory_use().arena);
  scratch_.reserve(stage.plan->memory_use().scratch);
  if (std::ssize(blocks_) < stage.plan->graph().size()) blocks_.resize(stage.plan->graph().size());
  return stage;
}

const Stage& Executor::prepare(const Bindings& bindings) {
  const Program& program = plans_.program();
  depth_ = 0;
  key_ = backend_key_;
  for (size_t index = 0; index < program.inputs.size(); ++index) {
    const Strided& layout = bindings.input_layout(index);
    key_ += static_cast<char>(layout.rank());
    append_bytes<int64_t>(key_, layout.shape);
    append_bytes<int64_t>(key_, layout.strides);
  }
  return enter_stage([&](ConstantPool& /*constants*/) {
    Checkpoint start;
    for (size_t index = 0; index < program.inputs.size(); ++index) {
      start.values.push_back({program.input_slots[index], program.inputs[index].type, bindings.input_layout(index)});
    }
    return start;
  });
}

void Executor::execute(const Plan& plan, std::span<std::byte* const> outputs, const StepRunner& run_step) {
  plan.locate_blocks(slot_data_, outputs, arena_.bytes().data(), blocks_);
  const FlushDenormals flushing;
  const Frame frame{blocks_.data(), scratch_.bytes().data(), plan.thread_scratch_bytes()};
  for (const Step& step : plan.steps()) run_step ? run_step(plan, step, frame) : step.kernel->run(frame);
}

const Stage& Executor::run_to_next_stage(const Stage& stage, const Checkpoint& next, const StepRunner& run_step) {
  const Plan& plan = *stage.plan;
  saved_.resize(slot_data_.size());
  stage_outputs_.clear();
  for (const Slot slot : stage.saved) {
    slot_data_[slot] = saved_[slot].reserve(plan.output(stage_outputs_.size()).bytes());
    stage_outputs_.push_back(slot_data_[slot]);
  }
  const Node& question = plan.output(stage.saved.size());
  const std::span<const std::byte> answer(answer_.reserve(question.bytes()), question.bytes());
  stage_outputs_.push_back(answer_.bytes().data());
  execute(plan, stage_outputs_, run_step);
  append_bytes(key_, answer);
  return enter_stage([&](ConstantPool& constants) {
    Checkpoint start = next;
    start.answers.push_back(constants.literal(question.type, question.shape, answer));
    return start;
  });
}

void Executor::run(Bindings& bindings, const StepRunner& run_step) {
  const Stage* stage = &prepare(bindings);
  const std::vector<Slot>& input_slots = plans_.program().input_slots;
  for (size_t index = 0; index < input_slots.size(); ++index)
    slot_data_[input_slots[index]] = bindings.input_data(index);
  while (stage->next) stage = &run_to_next_stage(*stage, *stage->next, run_step);
  execute(*stage->plan, bindings.open_outputs(*stage->plan), run_step);
  bindings.close_outputs();
}

MemoryUse Executor::memory_use() const {
  MemoryUse most;
  for (size_t index = 0; index < depth_; ++index) {
    const MemoryUse& use = stages_[index]->plan->memory_use();
    most = {std::max(most.arena, use.arena), std::max(most.peak_live, use.peak_live),
            std::max(most.scratch, use.scratch)};
  }
  return most;
}

void Executor::poison() {
  for (const GrowingBlock* block : {&arena_, &scratch_}) std::ranges::fill(block->bytes(), std::byte{0xFF});
}

}  // namespace tercel

#include "runtime/executor.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace tercel {
namespace {

template <class T>
void append_bytes(std::string& key, std::span<const T> values) {
  key.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

}  // namespace

Executor::Executor(PlanCache& plans, const Team& team)
    : plans_(plans),
      team_(team),
      accelerator_(team.members[0].accelerator),
      workspace_(team),
      slot_data_(plans.code().slot_count()),
      input_slots_(plans.program().input_slots) {
  for (const Variable& variable : plans.program().variables) input_slots_.push_back(variable.slot);
}

// The stage for `key_`, which is planned from `start` if nobody has it.
template <class Start>
const Stage& Executor::enter_stage(const Planner& planner, const Start& start) {
  const auto has_key = [&](const auto& stage) { return stage && stage->key == key_; };
  if (const auto again = std::ranges::find_if(stages_, has_key); again != stages_.end()) return **again;

  const auto last = std::ranges::find_if(last_stages_, has_key);
  auto found = last != last_stages_.end() ? std::move(*last) : plans_.find(key_);
  if (!found) found = plans_.add(key_, planner, start);
  // A loop can have a new shape in every round.
  constexpr size_t most_stages = 256;
  if (stages_.size() == most_stages) stages_.pop_back();
  found->plan->reserve(workspace_);
  const Stage& stage = *stages_.emplace_back(std::move(found));
  last_stages_.reserve(stages_.capacity());
  memory_use_ = larger_of(memory_use_, stage.plan->memory_use());
  return stage;
}

void Executor::begin_key(const Bindings& bindings) {
  key_ = team_.key;
  for (size_t index = 0; index < bindings.input_count(); ++index) {
    const Strided& layout = bindings.input_layout(index);
    key_ += static_cast<char>(layout.rank());
    key_ += static_cast<char>(bindings.input_type(index));
    append_bytes<int64_t>(key_, layout.shape);
    append_bytes<int64_t>(key_, layout.strides);
  }
}

const Stage& Executor::enter_first_stage(const Bindings& bindings, const Planner& planner) {
  if (!stages_.empty()) stages_.swap(last_stages_);
  stages_.clear();

  memory_use_ = {};
  return enter_stage(planner, [&](ConstantPool& /*constants*/) {
    Checkpoint start;
    for (size_t index = 0; index < bindings.input_count(); ++index) {
      start.values.push_back({input_slots_[index], bindings.input_type(index), bindings.input_layout(index)});
    }
    return start;
  });
}

const Stage& Executor::prepare(const Bindings& bindings) {
  return within(budget(), [&]() -> const Stage& {
    begin_key(bindings);
    // No run must take a plan that was made without a look at the data.
    if (team_.measures) key_ = text('?', key_);
    return enter_first_stage(bindings, {team_});
  });
}

// Returns where the next piece is to be written.
std::byte* Executor::make_room(Pile& pile, int64_t bytes) {
  if (!pile.memory.holds(pile.bytes + bytes)) {
    GrowingBlock larger;
    transfer(array_of_bytes(pile.memory.bytes().data(), pile.bytes), accelerator_,
             array_of_bytes(reserve(larger, 2 * pile.bytes + bytes), pile.bytes), accelerator_);
    pile.memory = std::move(larger);
  }
  return accelerator_ ? reserve(pile.piece, bytes) : pile.memory.bytes().data() + pile.bytes;
}

std::span<const std::byte> Executor::read_answer(int64_t bytes) {
  if (!accelerator_) return answer_.bytes().first(bytes);
  accelerator_->download(answer_.bytes().data(), downloaded_answer_.reserve(bytes), bytes);
  return downloaded_answer_.bytes().first(bytes);
}

const Stage& Executor::run_to_next_stage(const Stage& stage, const Checkpoint& next, const RunHooks& hooks) {
  const SplitPlan& plan = *stage.plan;
  saved_.resize(slot_data_.size());
  stage_outputs_.clear();
  stacks_.resize(slot_data_.size());
  const auto next_output = [&]() -> const Node& { return plan.output(stage_outputs_.size()); };
  for (const Slot slot : stage.saved) {
    if (!slot_data_[slot]) saved_slots_.push_back(slot);
    auto& [first, second] = saved_[slot];
    GrowingBlock& unread = slot_data_[slot] && slot_data_[slot] == first.bytes().data() ? second : first;
    stage_outputs_.push_back(reserve(unread, next_output().bytes()));
  }
  for (const Slot slot : stage.stacks) {
    if (stage.appends) {
      stage_outputs_.push_back(make_room(stacks_[slot], next_output().bytes()));
    } else {
      stacks_[slot].bytes = 0;
    }
  }
  const Node& question = next_output();
  stage_outputs_.push_back(reserve(answer_, question.bytes()));
  plan.run(workspace_, slot_data_, stage_outputs_, hooks);
  size_t output = 0;
  for (const Slot slot : stage.saved) slot_data_[slot] = stage_outputs_[output++];
  for (const Slot slot : stage.stacks) {
    Pile& pile = stacks_[slot];
    slot_data_[slot] = pile.memory.bytes().data();
    if (!stage.appends) continue;
    const int64_t bytes = plan.output(output++).bytes();
    if (accelerator_)
      accelerator_->copy(array_of_bytes(pile.piece.bytes().data(), bytes),
                         array_of_bytes(slot_data_[slot] + pile.bytes, bytes));
    pile.bytes += bytes;
  }
  const std::span<const std::byte> answer = read_answer(question.bytes());

  key_ = team_.key;
  key_ += '\xFF';  // which no rank is
  key_ += stage.next_key;
  key_ += static_cast<char>(question.type);
  key_ += static_cast<char>(question.shape.rank());
  append_bytes<int64_t>(key_, question.shape);
  append_bytes(key_, answer);
  return enter_stage({team_, slot_data_, hooks.should_stop}, [&](ConstantPool& constants) {
    Checkpoint start = next;
    start.answers.push_back(constants.literal(question.type, question.shape, answer));
    return start;
  });
}

void Executor::begin_last_stage(Bindings& bindings, const RunHooks& hooks) {
  begin_key(bindings);
  // Each run then takes the two blocks of a slot in the same order, and so finds them large enough.
  for (const Slot slot : saved_slots_) slot_data_[slot] = nullptr;
  saved_slots_.clear();
  for (size_t index = 0; index < input_slots_.size(); ++index)
    slot_data_[input_slots_[index]] = bindings.input_data(index);
  const Stage* stage = &enter_first_stage(bindings, {team_, slot_data_, hooks.should_stop});
  for (hooks.check(); stage->next; hooks.check()) stage = &run_to_next_stage(*stage, *stage->next, hooks);
  last_plan_ = stage->plan.get();
  outputs_ = bindings.open_outputs(*last_plan_);
  last_plan_->begin(workspace_, slot_data_, outputs_, hooks);
}

void Executor::begin(Bindings& bindings, const RunHooks& hooks) {
  within(budget(), [&] { begin_last_stage(bindings, hooks); });
}

void Executor::end(Bindings& bindings, const RunHooks& hooks) {
  within(budget(), [&] {
    last_plan_->end(workspace_, slot_data_, outputs_, hooks);
    bindings.close_outputs();
  });
  last_stages_.clear();
}

void Executor::run(Bindings& bindings, const RunHooks& hooks) {
  try {
    begin(bindings, hooks);
    end(bindings, hooks);
  } catch (...) {
    settle();
    throw;
  }
}

}  // namespace tercel

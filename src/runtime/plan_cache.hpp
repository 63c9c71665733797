#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "runtime/stage.hpp"

namespace tercel {

// A stage, and all that it was planned for: the backend, the inputs' layouts and the earlier stages' answers.
struct KeyedStage : Stage {
  std::string key;
};

// What the sessions of one model share: its program, its constants, and the stages that were used last.
class PlanCache {
 public:
  explicit PlanCache(Program program);
  const Program& program() const { return program_; }

  // Null if there is none. Allocates nothing.
  std::shared_ptr<const KeyedStage> find(const std::string& key);
  // Plans from the checkpoint that `start` gives, unless another thread has just done so.
  std::shared_ptr<const KeyedStage> add(const std::string& key, const Backend& backend,
                                        const std::function<Checkpoint(ConstantPool&)>& start);

 private:
  static constexpr size_t capacity = 64;

  const Program program_;
  // Held while planning, which lookups need not wait for.
  std::mutex planning_;
  ConstantPool constants_;
  std::mutex listing_;
  // The most recently used comes first.
  std::list<std::shared_ptr<const KeyedStage>> stages_;
};

}  // namespace tercel

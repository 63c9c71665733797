#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>

#include "base/fork.hpp"
#include "runtime/stage.hpp"

namespace tercel {

// A stage, and all that it was planned for.
struct KeyedStage : Stage {
  // Names the team, and the inputs' layouts or the checkpoint with its newest answer.
  std::string key;
  // Keeps the constants alive whose addresses are in the key.
  Checkpoint start;
};

// What the sessions of one model share: its program, its constants, and the stages that were used last.
class PlanCache {
 public:
  // A file's signatures have one of these with it, so that they pack their weights once.
  struct Planning;

  explicit PlanCache(Program program, std::shared_ptr<Planning> planning = nullptr);

  const Program& program() const { return program_; }
  const Code& code() const { return code_; }
  // One for each of the program's variables.
  const std::vector<ConstantPtr>& initial_values() const { return initial_values_; }
  // For one of the program's signatures, which is read when first asked for.
  std::shared_ptr<PlanCache> plans_of(const Signature& signature);
  // For another program of the same file, which `read` gives.
  std::shared_ptr<PlanCache> variant(const std::function<Program()>& read);

  // Null if there is none. Allocates nothing.
  std::shared_ptr<const KeyedStage> find(const std::string& key);
  // Whether some stage's key begins with `start`.
  bool has_key_from(const std::string& start);
  // Plans from the checkpoint that `start` gives, unless another thread has just done so.
  std::shared_ptr<const KeyedStage> add(const std::string& key, const Planner& planner,
                                        const std::function<Checkpoint(ConstantPool&)>& start);

 private:
  // What changes while planning, and only then.
  struct Replays {
    // One for each command, from the first plan on.
    std::vector<Folding> foldings;
    std::map<const Signature*, std::shared_ptr<PlanCache>> signatures;
  };
  struct Recent {
    // The most recently used comes first.
    std::list<std::shared_ptr<const KeyedStage>> stages;
    int64_t bytes = 0;
  };

  const Program program_;
  const Code code_;
  // Locked first, and for as long as planning takes.
  std::shared_ptr<Planning> planning_;
  LockedCache<Replays> replays_;
  std::vector<ConstantPtr> initial_values_;
  // Lookups need not wait for planning.
  LockedCache<Recent> recent_;
  int64_t room_;
};

}  // namespace tercel

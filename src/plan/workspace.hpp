#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "plan/plan.hpp"
#include "plan/team.hpp"
#include "tercel/error.hpp"

namespace tercel {

// Runs a step in the workspace's stead.
using StepRunner = std::function<void(const Member& member, const Plan& plan, const Step& step, const Frame& frame)>;

// What looks on during a run. Either may be null.
struct RunHooks {
  const StopCheck* should_stop = nullptr;
  const StepRunner* run_step = nullptr;

  // Throws if the run is to stop.
  void check() const {
    if (should_stop && (*should_stop)()) throw cancelled();
  }
  static Error cancelled();
};

using Addresses = std::span<std::byte* const>;

// Host memory that the accelerator works on too. Throws ErrorKind::unsupported if it cannot.
std::shared_ptr<DeviceStorage> allocate_shared_with(Accelerator& accelerator, int64_t bytes);

// The memory that one run at a time needs on each member of a team. It only grows.
class Workspace {
 public:
  struct Room {
    GrowingBlock arena;
    GrowingBlock scratch;
    // The values that pass between segments. One that the host maps has a storage to itself.
    GrowingBlock store;
    std::vector<std::shared_ptr<DeviceStorage>> shared;
  };

  explicit Workspace(const Team& team) : team_(team), rooms_(team.members.size()) {}
  const Team& team() const { return team_; }
  Room& room(int member) { return rooms_[member]; }

  void reserve(int member, const Plan& plan);
  // On an accelerator, this only enqueues.
  void run(int member, const Plan& plan, Addresses inputs, Addresses outputs, const RunHooks& hooks);
  // After a failure: waits until no device uses any memory, as far as they still answer.
  void settle() noexcept;
  void poison();

  // For a segment's inputs and outputs.
  std::vector<std::byte*> addresses;

 private:
  const Team& team_;
  std::vector<Room> rooms_;
  std::vector<std::byte*> blocks_;
};

}  // namespace tercel

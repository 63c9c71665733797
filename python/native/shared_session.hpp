#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "arrays.hpp"

namespace tercel::python {

// Any thread may set it.
struct StopFlag {
  std::atomic<bool> is_set;
};

// What ends a run early, besides a signal whose handler raises an exception.
struct Stop {
  std::optional<double> timeout;
  const StopFlag* flag = nullptr;
};

// Null for no timeout.
StopCheck deadline_of(std::optional<double> timeout);

// A Session that Python threads may share: their calls take turns.
class SharedSession {
  struct Lock {
    std::mutex mutex;
    std::atomic<std::thread::id> holder;
    // The count of forks when it was last taken. The GIL guards this.
    int taken_in = 0;
  };

 public:
  SharedSession(const Model& model, const SessionOptions& options);
  // For a signature. It takes turns with `parent`, whose variables it shares.
  SharedSession(SharedSession& parent, const std::string& signature);

  int threads() { return Turn(*this)->threads(); }
  std::string device_description() { return Turn(*this)->device_description(); }
  void reset_state();
  nb::dict save_state();
  void restore_state(const nb::dict& arrays);

  // The sole use of the session, for as long as this lives.
  class Turn {
   public:
    // Waits without the GIL, which the thread whose turn it is may need.
    explicit Turn(SharedSession& shared);
    ~Turn() { holder_.store({}, std::memory_order_relaxed); }
    Session& operator*() const { return session_; }
    Session* operator->() const { return &session_; }

    // For all that may wait for a run or for planning, either of which may need the GIL for a custom operator.
    template <class Work, class... Arguments>
    auto unlocked(const Work& work, const Arguments&... arguments) const {
      const nb::gil_scoped_release released;
      return std::invoke(work, session_, arguments...);
    }

   private:
    std::unique_lock<std::mutex> lock_;
    std::atomic<std::thread::id>& holder_;
    Session& session_;
  };

 private:
  std::shared_ptr<Lock> lock_;
  Session session_;
};

// Other Python threads go on meanwhile, and signals are handled.
void run_interruptibly(Session& session, const Stop& stop = {});

// Calls `work`. An Error from it gains the name of the port, which is an "input" or an "output".
template <class Work>
auto for_port(const char* kind, const Port& port, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error(error.kind(), std::string(kind) + " \"" + port.name + "\": " + error.what());
  }
}

}  // namespace tercel::python

#include "shared_session.hpp"

#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <vector>

namespace tercel::python {
namespace {

int forks = 0;
[[maybe_unused]] const int registration = pthread_atfork(nullptr, nullptr, [] { ++forks; });

// Lets Python's signal handlers run now and then. A tiny model's step takes less time than reading the clock does.
class SignalWatch {
 public:
  // True if a handler has raised an exception, which is then Python's current one.
  bool poll() {
    constexpr int steps_between_looks = 16;
    constexpr std::chrono::milliseconds pause(50);
    if (has_raised_ || ++steps_ % steps_between_looks != 0) return has_raised_;
    const auto now = std::chrono::steady_clock::now();
    if (steps_ == steps_between_looks) last_ = now;
    if (now - last_ < pause) return false;
    last_ = now;
    if (gettid() != getpid()) return false;  // only the main thread has handlers
    const nb::gil_scoped_acquire locked;
    return has_raised_ = PyErr_CheckSignals() != 0;
  }

  bool has_raised() const { return has_raised_; }

 private:
  int64_t steps_ = 0;
  std::chrono::steady_clock::time_point last_;
  bool has_raised_ = false;
};

}  // namespace

StopCheck deadline_of(std::optional<double> timeout) {
  if (!timeout) return nullptr;
  if (!(*timeout >= 0)) throw Error(ErrorKind::invalid_argument, "a timeout must be 0 or more seconds");
  return stop_after(std::chrono::duration<double>(*timeout));
}

void run_interruptibly(Session& session, const Stop& stop) {
  const StopCheck deadline = deadline_of(stop.timeout);
  SignalWatch signals;
  const auto should_stop = [&] {
    return (stop.flag && stop.flag->is_set) || (deadline && deadline()) || signals.poll();
  };
  try {
    const nb::gil_scoped_release released;
    session.run(std::cref(should_stop));
  } catch (const Error&) {
    if (!signals.has_raised()) throw;
  }
  if (signals.has_raised()) throw nb::python_error();
}

SharedSession::SharedSession(const Model& model, const SessionOptions& options)
    : lock_(std::make_shared<Lock>()), session_(model, options) {}

SharedSession::SharedSession(SharedSession& parent, const std::string& signature)
    : lock_(parent.lock_), session_(Turn(parent).unlocked(&Session::signature, signature)) {}

void SharedSession::reset_state() { Turn(*this).unlocked(&Session::reset_state); }

nb::dict SharedSession::save_state() {
  const State saved = Turn(*this).unlocked(&Session::save_state);
  nb::dict state;
  for (const auto& [name, tensor] : saved) state[nb::cast(name)] = shared_array(tensor);
  return state;
}

void SharedSession::restore_state(const nb::dict& arrays) {
  State state;
  std::vector<BorrowedArray> borrowed;
  for (const auto& [key, value] : arrays) {
    state[nb::cast<std::string>(nb::str(key))] = borrowed.emplace_back(borrow_array(value)).tensor;
  }
  Turn(*this).unlocked(&Session::restore_state, state);
}

SharedSession::Turn::Turn(SharedSession& shared)
    : lock_(shared.lock_->mutex, std::defer_lock), holder_(shared.lock_->holder), session_(shared.session_) {
  const std::thread::id self = std::this_thread::get_id();
  if (!lock_.try_lock()) {
    if (shared.lock_->taken_in != forks)
      throw Error(ErrorKind::invalid_argument, "the session was in use when the process forked: make a new one");
    if (holder_ == self) throw Error(ErrorKind::invalid_argument, "a session cannot be used from within its own run");
    const nb::gil_scoped_release released;
    lock_.lock();
  }
  shared.lock_->taken_in = forks;
  holder_.store(self, std::memory_order_relaxed);
}

}  // namespace tercel::python

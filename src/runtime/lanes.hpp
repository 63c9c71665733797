// Asynchronous runs. A lane is a thread with an arena and a queue of its own, and takes one run at a time.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/executor.hpp"

namespace tercel {

// What a session's lanes and the handles of its runs share.
struct FlightBoard {
  std::mutex mutex;
  std::condition_variable may_start;
  std::condition_variable has_ended;
  std::deque<Flight*> waiting;
  std::vector<Flight*> running;
};

// One run. Its handle owns it, so that the caller's tensors are never released on a lane's thread.
class Flight {
 public:
  Flight(std::shared_ptr<FlightBoard> board, Bindings::Ports ports, StopCheck should_stop, bool keeps_order);
  Flight(const Flight&) = delete;
  Flight& operator=(const Flight&) = delete;
  ~Flight();

  const std::vector<Tensor>& wait();
  bool wait_for(std::chrono::duration<double> time);
  void cancel();

 private:
  friend class Lanes;
  // The board's mutex must be held.
  void cancel_locked();

  std::shared_ptr<FlightBoard> board_;
  Bindings::Ports ports_;
  StopCheck should_stop_;
  bool keeps_order_;
  std::atomic<bool> is_cancelled_ = false;
  bool has_ended_ = false;
  std::exception_ptr error_;
  std::vector<Tensor> outputs_;
};

class Lanes {
 public:
  // The plans and the team must outlive the lanes.
  Lanes(PlanCache& plans, const Team& team, Device device);
  Lanes(const Lanes&) = delete;
  Lanes& operator=(const Lanes&) = delete;
  // Cancels every run.
  ~Lanes();

  std::unique_ptr<Flight> start(const Bindings& bindings, StopCheck should_stop);
  void wait_until_idle();

 private:
  struct Lane {
    Bindings bindings;
    Executor executor;
    std::thread thread;
  };

  size_t most_at_once(const Flight& flight) const;
  void add_lane(const Bindings& bindings);
  void serve(Lane& lane);
  void fly(Flight& flight, Lane& lane, std::vector<std::shared_ptr<void>>& queues) const;

  PlanCache& plans_;
  const Team& team_;
  Device device_;
  std::shared_ptr<FlightBoard> board_ = std::make_shared<FlightBoard>();
  std::vector<std::unique_ptr<Lane>> lanes_;
  // The board's mutex guards these two.
  bool uses_accelerator_;
  bool is_closing_ = false;
};

}  // namespace tercel

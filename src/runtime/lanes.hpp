// Asynchronous runs. One thread hands all of a session's to the devices, since threads that share a driver slow each
// other down. Each run that is under way has a lane: an arena, and a queue on each accelerator.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/fork.hpp"
#include "runtime/executor.hpp"
#include "tensor/side_queue.hpp"

namespace tercel {

// What the lanes' thread and the handles of its runs share.
struct FlightBoard {
  std::mutex mutex;
  std::condition_variable has_work;
  std::condition_variable has_ended;
  std::deque<Flight*> waiting;
  std::vector<Flight*> running;
  int born_in = generation();

  // True in the child of a fork, which lacks the thread. All that the thread touches must then be leaked.
  bool is_inherited() const { return born_in != generation(); }
};

// One run. Its handle owns it, so that the caller's tensors are never released on the lanes' thread.
class Flight {
 public:
  Flight(std::shared_ptr<FlightBoard> board, Bindings::Ports ports, StopCheck should_stop, bool has_state);
  Flight(const Flight&) = delete;
  Flight& operator=(const Flight&) = delete;
  ~Flight();

  const std::vector<Tensor>& wait();
  bool wait_for(std::chrono::duration<double> time);
  void cancel();
  bool is_inherited() const { return board_->is_inherited(); }

 private:
  friend class Lanes;
  std::unique_lock<std::mutex> lock_board();
  // The board's mutex must be held.
  void cancel_locked();

  std::shared_ptr<FlightBoard> board_;
  Bindings::Ports ports_;
  StopCheck should_stop_;
  bool has_state_;
  std::atomic<bool> is_cancelled_ = false;
  bool has_begun_ = false;
  bool has_ended_ = false;
  std::exception_ptr error_;
};

class Lanes {
 public:
  // `plans` and `team` must outlive the lanes.
  Lanes(PlanCache& plans, const Team& team, const Device& device, const std::shared_ptr<StateCells>& variables);
  Lanes(const Lanes&) = delete;
  Lanes& operator=(const Lanes&) = delete;
  // Cancels every run.
  ~Lanes();

  std::unique_ptr<Flight> start(const Bindings& bindings, StopCheck should_stop);
  void wait_until_idle();
  bool is_inherited() const { return board_->is_inherited(); }

 private:
  struct Lane {
    Bindings bindings;
    Executor executor;
    std::vector<std::unique_ptr<SideQueue>> own_queues;
    std::vector<SideQueue*> queues;
    // Null if it is free.
    Flight* flight = nullptr;

    void open_queues();
  };

  void serve();
  void take_off(Lane& lane, Flight& flight);
  void land_those_done();
  template <class Work>
  void attempt(Lane& lane, const Work& work);

  std::shared_ptr<FlightBoard> board_ = std::make_shared<FlightBoard>();
  // Only the thread touches these two.
  std::deque<Lane> lanes_;
  std::vector<Lane*> in_the_air_;
  // The board's mutex guards it.
  bool is_closing_ = false;
  std::thread thread_;
};

}  // namespace tercel

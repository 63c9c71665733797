#pragma once

#include <algorithm>
#include <chrono>
#include <span>
#include <thread>
#include <utility>

namespace tercel {

// An order of work on an accelerator, beside its usual one and overlapping with it. One thread at a time may use it.
class SideQueue {
 public:
  virtual ~SideQueue() = default;
  // Lets the work so far begin, and does not wait. Throws if some of it has failed.
  virtual bool is_idle() = 0;

  // While this lives, the thread's work goes to these queues, and the thread sleeps while it waits for them.
  class Use {
   public:
    explicit Use(std::span<SideQueue* const> queues) : earlier_(std::exchange(in_use(), queues)) {}
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use() { in_use() = earlier_; }

   private:
    std::span<SideQueue* const> earlier_;
  };

 protected:
  static std::span<SideQueue* const>& in_use() {
    thread_local std::span<SideQueue* const> queues;
    return queues;
  }
};

// The pauses of a thread that polls. They grow with the wait, and so add little to it.
class Naps {
 public:
  std::chrono::nanoseconds next() const {
    using namespace std::chrono_literals;
    return std::clamp<std::chrono::nanoseconds>((std::chrono::steady_clock::now() - start_) / 16, 10us, 1ms);
  }
  void take() const { std::this_thread::sleep_for(next()); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace tercel

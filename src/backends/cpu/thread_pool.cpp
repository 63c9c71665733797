#include "backends/cpu/thread_pool.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <span>
#include <system_error>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include "backends/cpu/machine.hpp"
#include "base/error.hpp"
#include "base/float_mode.hpp"

namespace tercel::cpu {
namespace {

// Longer than the gaps within a run and between runs in a loop, and short beside any pause.
constexpr std::chrono::microseconds spin_time{300};
// Longer than the gaps within a run.
constexpr std::chrono::milliseconds pause_time{3};

// Spins until `done()`, and returns false if that takes longer than `spin_time`.
template <class Done>
bool spin_until(const Done& done) {
  std::chrono::steady_clock::time_point deadline;
  for (int spins = 1; !done(); ++spins) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    asm volatile("yield");
#endif
    if (spins % 256 != 0) continue;
    const auto now = std::chrono::steady_clock::now();
    if (spins == 256) deadline = now + spin_time;
    if (now > deadline) return false;
    std::this_thread::yield();  // the awaited thread may need this very core
  }
  return true;
}

// A scheduler that packs threads to save power may wake this one on the caller's core and leave it there for seconds,
// where it is of no use. The thread then moves itself, and keeps its freedom to run anywhere.
void leave_core(int core) {
  if (core < 0 || sched_getcpu() != core) return;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0) sched_setaffinity(0, sizeof allowed, &allowed);
}

void keep_to(std::thread& thread, const std::vector<int>& cores) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (const int core : cores) CPU_SET(core, &mask);
  pthread_setaffinity_np(thread.native_handle(), sizeof mask, &mask);  // if that is refused, it runs anywhere
}

// Jobs come in bursts, one for each run if the program pauses between runs. Spinning is wasted after a burst's last
// job, and that is foreseen from how many the burst before had.
class Bursts {
 public:
  // Whether this job is likely to be its burst's last.
  bool begin_job() {
    if (std::chrono::steady_clock::now() - last_end_ > pause_time) expected_ = std::exchange(jobs_, 0);
    return ++jobs_ == expected_;
  }
  void end_job() { last_end_ = std::chrono::steady_clock::now(); }

 private:
  std::chrono::steady_clock::time_point last_end_;
  int64_t jobs_ = 0;
  int64_t expected_ = 0;
};

struct Job {
  TaskFunction function = nullptr;
  const void* context = nullptr;
  int threads = 0;
  bool has_spare_tasks = false;
};

// A thread's tasks. A job cannot end while a thread holds a task that it has not reported, so whoever has taken one
// may read `job`.
struct alignas(128) Share {
  // The first task in the high half, and the end in the low half.
  std::atomic<uint64_t> range = 0;
  Job job;
  std::atomic<int> asleep = 0;
  // How many tasks the owner has finished, of any share and any job. Each thread reports in a cache line of its own.
  std::atomic<int64_t> reported = 0;

  static bool has_tasks(uint64_t tasks) { return tasks >> 32U < static_cast<uint32_t>(tasks); }

  // The owner takes from the front and others from the back. -1 if none is left.
  int64_t take(bool is_owner) {
    for (uint64_t tasks = range; has_tasks(tasks);) {
      if (range.compare_exchange_weak(tasks, is_owner ? tasks + (uint64_t{1} << 32U) : tasks - 1)) {
        return static_cast<uint32_t>(is_owner ? tasks >> 32U : tasks - 1);
      }
    }
    return -1;
  }
};

class Pool {
 public:
  void reserve(int threads) {
    if (threads <= started_) return;
    const std::scoped_lock lock(busy_);
    start(threads);
  }

  void run(int threads, int64_t tasks, TaskFunction function, const void* context) {
    const std::unique_lock lock(busy_, std::try_to_lock);
    if (!lock) {
      for (int64_t task = 0; task < tasks; ++task) function(context, task, 0);
      return;
    }
    start(threads);
    if (const int core = sched_getcpu(); core != callers_core_.load(std::memory_order_relaxed)) callers_core_ = core;
    const Job job{function, context, static_cast<int>(std::min<int64_t>(threads, tasks)), tasks > threads};
    const bool is_last = bursts_.begin_job();
    if (is_resting_.load(std::memory_order_relaxed)) is_resting_ = false;
    const int64_t reported_before = reported(job);
    hand_out(job, tasks);
    const int64_t awaited = reported_before + tasks - work(job, 0, job.threads);
    while (!spin_until([&] { return reported(job) == awaited; })) continue;
    if (is_last) is_resting_ = true;
    bursts_.end_job();
  }

 private:
  // One fence for all lets the cache lines travel at the same time.
  void hand_out(const Job& job, int64_t tasks) {
    for (int thread = job.threads - 1; thread >= 0; --thread) {
      const auto first = static_cast<uint64_t>(tasks * thread / job.threads);
      shares_[thread].job = job;
      shares_[thread].range.store(first << 32U | tasks * (thread + 1) / job.threads, std::memory_order_release);
    }
    std::atomic_thread_fence(std::memory_order_seq_cst);
    for (Share& share : std::span(shares_).first(job.threads)) {
      if (share.asleep != 0 && share.asleep.exchange(0) != 0) share.asleep.notify_one();
    }
  }

  int64_t reported(const Job& job) const {
    int64_t tasks = 0;
    for (int thread = 1; thread < job.threads; ++thread)
      tasks += shares_[thread].reported.load(std::memory_order_acquire);
    return tasks;
  }

  void start(int threads) try {
    for (; started_ < threads; ++started_) {
      const std::vector<int> cores = preferred_cores();
      std::thread thread(&Pool::serve, this, started_.load());
      // As long as there is a big core for each thread, the caller too.
      if (started_ < std::ssize(cores)) keep_to(thread, cores);
      thread.detach();
    }
  } catch (const std::system_error& error) {
    fail(ErrorKind::out_of_memory, "cannot start ", threads, " threads: ", error.what());
  }

  // Empties `shares` shares, beginning with the thread's own. Returns the number of tasks done.
  int64_t work(const Job& job, int thread, int shares) {
    int64_t done = 0;
    for (int i = 0; i < shares; ++i) {
      for (int other = 0; i == 1 && other < shares; ++other) __builtin_prefetch(&shares_[other]);
      Share& share = shares_[(thread + i) % job.threads];
      for (int64_t task = share.take(i == 0); task >= 0; task = share.take(i == 0), ++done) {
        job.function(job.context, task, thread);
      }
    }
    return done;
  }

  [[noreturn]] void serve(int thread) {
    const FloatMode mode(Denormals::flushed);
    Share& own = shares_[thread];
    for (;;) {
      leave_core(callers_core_.load(std::memory_order_relaxed));
      bool has_tasks = false;
      spin_until([&] {
        has_tasks = Share::has_tasks(own.range.load(std::memory_order_relaxed));
        return has_tasks || is_resting_.load(std::memory_order_relaxed);
      });
      if (!has_tasks) {
        own.asleep = 1;
        if (!Share::has_tasks(own.range)) own.asleep.wait(1);
        own.asleep = 0;
      }
      const int64_t first = own.take(true);
      if (first < 0) continue;
      const Job job = own.job;
      job.function(job.context, first, thread);
      own.reported.fetch_add(1 + work(job, thread, job.has_spare_tasks ? job.threads : 0), std::memory_order_release);
    }
  }

  std::array<Share, most_threads> shares_;
  alignas(128) std::atomic<int> callers_core_ = -1;
  // Whether the threads should sleep without spinning first.
  std::atomic<bool> is_resting_ = false;
  alignas(128) std::mutex busy_;
  Bursts bursts_;
  std::atomic<int> started_ = 1;
};

// Never destroyed, since its threads may outlive static objects. A forked child has none of them, and starts afresh.
static_assert(std::is_trivially_destructible_v<Pool>);
constinit Pool pool;
[[maybe_unused]] const int registration = pthread_atfork(nullptr, nullptr, [] { std::construct_at(&pool); });

}  // namespace

void run_tasks(int threads, int64_t tasks, TaskFunction function, const void* context) {
  pool.run(threads, tasks, function, context);
}

void reserve_threads(int threads) { pool.reserve(threads); }

}  // namespace tercel::cpu

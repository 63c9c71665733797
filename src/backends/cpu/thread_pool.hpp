// One pool serves the process. Its threads start when first needed, spin briefly after a job, and then sleep.
#pragma once

#include <cstdint>

namespace tercel::cpu {

using TaskFunction = void (*)(const void* context, int64_t task, int thread);

void run_tasks(int threads, int64_t tasks, TaskFunction function, const void* context);

// Calls `work(task, thread)` once for each task, with `thread` below `threads`; the caller is thread 0. Each thread
// begins with its own even share of the tasks, in order, so that from one job to the next it finds its data in its own
// cache. Then it takes over what others have not begun. If the pool is serving another caller, this one does all the
// work itself. `work` must not throw.
template <class Work>
void parallel_for(int threads, int64_t tasks, const Work& work) {
  if (threads == 1 || tasks == 1) {
    for (int64_t task = 0; task < tasks; ++task) work(task, 0);
    return;
  }
  const TaskFunction call = [](const void* context, int64_t task, int thread) {
    (*static_cast<const Work*>(context))(task, thread);
  };
  run_tasks(threads, tasks, call, &work);
}

// Starts the threads now, so that no run has to. Throws if the system refuses.
void reserve_threads(int threads);

}  // namespace tercel::cpu

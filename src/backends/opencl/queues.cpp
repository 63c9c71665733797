// Which queue a thread's work goes to, and how the thread waits for it.
#include <algorithm>
#include <chrono>
#include <thread>

#include "backends/opencl/context.hpp"

namespace tercel::opencl {
namespace {

// A link in the list of those that the thread has, one for each context.
class OwnQueue {
 public:
  explicit OwnQueue(const Context& context)
      : context_(&context),
        queue_(checked("create a queue", api().clCreateCommandQueue, context.handle(), context.properties().id, 0)) {
    newest = this;
  }
  OwnQueue(const OwnQueue&) = delete;
  OwnQueue& operator=(const OwnQueue&) = delete;
  ~OwnQueue() {
    OwnQueue** link = &newest;
    while (*link != this) link = &(*link)->older_;
    *link = older_;
  }

  // Null if the thread has none.
  static cl_command_queue of(const Context* context) {
    for (const OwnQueue* own = newest; own != nullptr; own = own->older_) {
      if (own->context_ == context) return own->queue_.get();
    }
    return nullptr;
  }

 private:
  static inline thread_local OwnQueue* newest = nullptr;
  const Context* context_;
  OwnedQueue queue_;
  OwnQueue* older_ = newest;
};

}  // namespace

std::shared_ptr<void> Context::own_queue() { return std::make_shared<OwnQueue>(*this); }

cl_command_queue Context::queue() const {
  cl_command_queue own = OwnQueue::of(this);
  return own != nullptr ? own : queue_.get();
}

void Context::flush() { check(api().clFlush(queue()), "begin its work"); }

// NVIDIA's and Intel's drivers spin in every call that blocks, so this polls.
void Context::sleep_until_idle() {
  cl_command_queue own = OwnQueue::of(this);
  if (own == nullptr) return;
  cl_event marker = nullptr;
  check(api().clEnqueueMarkerWithWaitList(own, 0, nullptr, &marker), "finish its work");
  const OwnedEvent owned(marker);
  flush();
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  for (;;) {
    const auto status = query<cl_int>(api().clGetEventInfo, marker, CL_EVENT_COMMAND_EXECUTION_STATUS);
    if (status <= CL_COMPLETE) return check(status, "finish its work");
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
    std::this_thread::sleep_for(std::clamp<std::chrono::nanoseconds>(waited / 16, 10us, 1ms));
  }
}

void Context::finish() {
  sleep_until_idle();
  check(api().clFinish(queue()), "finish its work");
}

}  // namespace tercel::opencl

// Which queue a thread's work goes to, and how the thread waits for it.
#include <utility>

#include "backends/opencl/context.hpp"
#include "tensor/side_queue.hpp"

namespace tercel::opencl {
namespace {

class OwnQueue final : public SideQueue {
 public:
  explicit OwnQueue(const Context& context)
      : context_(&context),
        queue_(checked("create a queue", api().clCreateCommandQueue, context.handle(), context.properties().id, 0)) {}

  // Null if the thread's work goes to the context's queue.
  static OwnQueue* of(const Context* context) {
    for (SideQueue* queue : in_use()) {
      auto* own = dynamic_cast<OwnQueue*>(queue);
      if (own != nullptr && own->context_ == context) return own;
    }
    return nullptr;
  }

  // For work that may still be under way on return.
  cl_command_queue take() {
    has_new_work_ = true;
    return queue_.get();
  }
  cl_command_queue handle() const { return queue_.get(); }

  bool is_idle() override {
    if (std::exchange(has_new_work_, false)) {
      cl_event marker = nullptr;
      check(api().clEnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, &marker), "finish its work");
      end_.reset(marker);
      check(api().clFlush(queue_.get()), "begin its work");
    }
    if (!end_) return true;
    const auto status = query<cl_int>(api().clGetEventInfo, end_.get(), CL_EVENT_COMMAND_EXECUTION_STATUS);
    if (status > CL_COMPLETE) return false;
    end_.reset();
    check(status, "finish its work");
    return true;
  }

 private:
  const Context* context_;
  OwnedQueue queue_;
  bool has_new_work_ = false;
  OwnedEvent end_;
};

}  // namespace

std::unique_ptr<SideQueue> Context::side_queue() { return std::make_unique<OwnQueue>(*this); }

cl_command_queue Context::queue() const {
  OwnQueue* own = OwnQueue::of(this);
  return own != nullptr ? own->take() : queue_.get();
}

cl_command_queue Context::queue_to_block_on() {
  OwnQueue* own = OwnQueue::of(this);
  if (own == nullptr) return queue_.get();
  // NVIDIA's and Intel's drivers spin in every call that blocks.
  for (const Naps naps; !own->is_idle();) naps.take();
  return own->handle();
}

void Context::flush() { check(api().clFlush(queue()), "begin its work"); }
void Context::finish() { check(api().clFinish(queue_to_block_on()), "finish its work"); }

}  // namespace tercel::opencl

#include "plan/workspace.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"
#include "base/float_mode.hpp"

namespace tercel {

Error RunHooks::cancelled() { return {ErrorKind::cancelled, "the run was cancelled"}; }

std::shared_ptr<DeviceStorage> allocate_shared_with(Accelerator& accelerator, int64_t bytes) {
  const int64_t size = round_up(std::max<int64_t>(bytes, 1), shared_page);
  const auto block = allocate_bytes(size + shared_page);
  std::byte* page = block.get() + (-reinterpret_cast<uintptr_t>(block.get()) & (shared_page - 1));
  return accelerator.import(HostMemory{page, static_cast<size_t>(size), block});
}

void Workspace::reserve(int member, const Plan& plan) {
  Accelerator* accelerator = team_.members[member].accelerator;
  reserve_on(accelerator, rooms_[member].arena, plan.memory_use().arena);
  reserve_on(accelerator, rooms_[member].scratch, plan.memory_use().scratch);
  blocks_.resize(std::max<size_t>(blocks_.size(), plan.graph().size() - Frame::null_block));
}

void Workspace::run(int member, const Plan& plan, Addresses inputs, Addresses outputs, const RunHooks& hooks) {
  const Room& room = rooms_[member];
  std::byte** blocks = blocks_.data() - Frame::null_block;
  blocks[Frame::scratch_block] = room.scratch.bytes().data();
  plan.locate_blocks(inputs, outputs, room.arena.bytes().data(), {blocks, blocks_.data() + blocks_.size()});
  const FloatMode mode(Denormals::flushed);
  const Frame frame{blocks, room.scratch.bytes().data(), plan.thread_scratch_bytes()};
  for (const Step& step : plan.steps()) {
    hooks.check();
    hooks.run_step ? (*hooks.run_step)(team_.members[member], plan, step, frame) : step.kernel->run(frame);
  }
}

void Workspace::settle() noexcept {
  for (const Member& member : team_.members) {
    try {
      if (member.accelerator) member.accelerator->finish();
    } catch (const std::exception&) {
      continue;  // the first error tells more
    }
  }
}

void Workspace::poison() {
  for (size_t member = 0; member < rooms_.size(); ++member) {
    const Room& room = rooms_[member];
    Accelerator* accelerator = team_.members[member].accelerator;
    for (const GrowingBlock* block : {&room.arena, &room.scratch, &room.store}) poison_on(accelerator, block->bytes());
    for (const auto& storage : room.shared)
      poison_on(accelerator, {storage->address, static_cast<size_t>(storage->bytes)});
  }
}

}  // namespace tercel

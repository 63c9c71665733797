#include "backends/cpu/tape.hpp"

#include <algorithm>
#include <bit>

#include "base/arithmetic.hpp"
#include "base/memory.hpp"

namespace tercel::cpu {
namespace {

// A made-up address has a mark that no real one has, the block's number, and an offset from the middle of its range.
constexpr uintptr_t mark = 0x7E57;
constexpr unsigned mark_shift = 48;
constexpr unsigned block_shift = 28;
constexpr uintptr_t middle = uintptr_t{1} << (block_shift - 1);
constexpr NodeId most_blocks = 1 << (mark_shift - block_shift);

std::byte* made_up(NodeId block) {
  const auto number = static_cast<uintptr_t>(block - Frame::null_block);
  return std::bit_cast<std::byte*>(mark << mark_shift | number << block_shift | middle);
}

}  // namespace

void Tape::shorten(Step& step, const PlacedGraph& placed, std::vector<std::byte*>& blocks) {
  const auto is_near = [&](NodeId id) {
    return placed.graph[placed.places[id].block].bytes() < static_cast<int64_t>(middle / 2);
  };
  if (placed.graph.size() - Frame::null_block > most_blocks || !is_near(step.output) ||
      !std::ranges::all_of(step.reads, is_near) || step.scratch_bytes > static_cast<int64_t>(middle / 2)) {
    return;
  }
  for (auto id = static_cast<NodeId>(blocks.size()); id < placed.graph.size(); ++id) blocks.push_back(made_up(id));
  auto tape = std::make_unique<Tape>();
  tape->scratch_bytes_ = round_up(step.scratch_bytes, cache_line);
  {
    const std::unique_ptr<Tape, void (*)(Tape*)> stopper(current = tape.get(),
                                                         [](Tape* /*tape*/) { current = nullptr; });
    step.kernel->run({blocks.data(), made_up(Frame::scratch_block)});
  }
  if (tape->is_too_long()) return;
  step.scratch_bytes = tape->scratch_bytes_;
  tape->original_ = std::move(step.kernel);
  step.kernel = std::move(tape);
}

NodeId Tape::take_block(uintptr_t& address) {
  if (address >> mark_shift != mark) return Frame::null_block;
  const NodeId block = static_cast<NodeId>((address >> block_shift) % most_blocks) + Frame::null_block;
  address -= reinterpret_cast<uintptr_t>(made_up(block));
  return block;
}

bool Tape::is_too_long() const {
  constexpr size_t most_bytes = 8 << 10;
  return calls_.size() * sizeof(uint64_t) > most_bytes;
}

float* Tape::lasting(uintptr_t stack, int64_t count) {
  const auto [found, is_new] = stack_offsets_.try_emplace({stack, count}, scratch_bytes_);
  if (is_new) scratch_bytes_ += round_up(count * int64_t{sizeof(float)}, cache_line);
  return reinterpret_cast<float*>(made_up(Frame::scratch_block) + found->second);
}

void Tape::run(const Frame& frame) const {
  const void* end = std::to_address(calls_.end());
  for (const void* next = calls_.data(); next != end;) next = (*static_cast<const Replay*>(next))(next, frame.blocks);
}

}  // namespace tercel::cpu

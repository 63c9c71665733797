#include "backends/opencl/jobs.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "backends/opencl/context.hpp"
#include "plan/arena.hpp"

namespace tercel::opencl {
namespace {

NodeId block_of(const Job& job, const PlacedGraph& placed) { return placed.places[job.nodes.back()].block; }

// Finds the runs of jobs that can be one.
class Chainer {
 public:
  Chainer(const std::vector<Job>& jobs, const PlacedGraph& placed, const Properties& device)
      : jobs_(jobs),
        placed_(placed),
        most_operands_(device.parameter_bytes / 16),
        users_(placed.graph.size(), {.first = -1}) {
    for (int index = 0; index < std::ssize(jobs); ++index) {
      for (const NodeId id : jobs[index].nodes) {
        Lifetime& own = users_[placed.places[id].block];
        own = {0, own.first < 0 ? index : own.first, index};
        for (const NodeId input : placed.graph[id].inputs) users_[placed.places[input].block].last = index;
      }
    }
    for (const NodeId id : placed.graph.outputs) users_[id].last = static_cast<int>(jobs.size());
  }

  // The end of the longest chain from `first` on, which may be empty. A launch takes the host time for each operand, so
  // early chains are short, and the device has them to work on meanwhile.
  int end_from(int first) const {
    const size_t most = std::clamp<size_t>(size_t{4} * first, 6, most_links);
    size_t links = 0;
    const auto is_from_outside = [&](const Operand& operand) {
      return operand.constant || (operand.block < std::ssize(users_) && users_[operand.block].first < first);
    };
    // The scratch, the result and the counters come on top.
    size_t operands = 3;
    int best = first;
    for (int last = first; last < std::ssize(jobs_) && std::ranges::all_of(jobs_[last].kernels, can_chain); ++last) {
      links += jobs_[last].kernels.size();
      for (const KernelSource& kernel : jobs_[last].kernels)
        operands += std::ranges::count_if(kernel.operands(), is_from_outside);
      if (links > most || operands > most_operands_) break;
      if (has_one_result(first, last)) best = last + 1;
    }
    return best;
  }

 private:
  bool has_one_result(int first, int last) const {
    return std::all_of(&jobs_[first], &jobs_[last], [&](const Job& job) {
      const NodeId block = block_of(job, placed_);
      return block == block_of(jobs_[last], placed_) || (users_[block].first >= first && users_[block].last <= last);
    });
  }

  const std::vector<Job>& jobs_;
  const PlacedGraph& placed_;
  size_t most_operands_;
  // By block: the first job that writes it, or else -1, and the last that touches it.
  std::vector<Lifetime> users_;
};

}  // namespace

Job job_for(const Target& target, const PlacedGraph& placed, NodeId id, const Fusion& fusion) {
  const Task task(target, placed, id, &fusion);
  return {fusion.nodes_of(id), with_place([&] { return place_of(task.node); }, [&] { return kernels_for(task); })};
}

BlockLayout lay_out_blocks(const Job& job, const std::function<bool(const Operand&)>& is_wanted) {
  std::vector<Lifetime> lifetimes;
  std::map<NodeId, size_t> numbers;
  for (int index = 0; index < std::ssize(job.kernels); ++index) {
    for (const Operand& operand : job.kernels[index].operands()) {
      if (operand.constant || !(numbers.contains(operand.block) || is_wanted(operand))) continue;
      const auto [entry, is_new] = numbers.try_emplace(operand.block, lifetimes.size());
      if (is_new) lifetimes.push_back({.first = index});
      Lifetime& lifetime = lifetimes[entry->second];
      // The next kernel may well be able to run beside this one, and is then kept from waiting for its memory.
      lifetime = {std::max(lifetime.bytes, operand.extent_bytes()), lifetime.first, index + 1};
    }
  }
  const ArenaLayout arena = lay_out_arena(lifetimes);
  BlockLayout layout{.bytes = arena.bytes};
  for (const auto& [block, number] : numbers) layout.offsets[block] = arena.offsets[number];
  return layout;
}

void move_to_scratch(Job& job, const PlacedGraph& placed) {
  const BlockLayout layout = lay_out_blocks(
      job, [&](const Operand& operand) { return operand.is_written && operand.block != block_of(job, placed); });
  job.scratch_bytes = layout.bytes;
  for (KernelSource& kernel : job.kernels) {
    for (Operand& operand : kernel.operands()) {
      if (operand.constant || !layout.offsets.contains(operand.block)) continue;
      operand.layout.offset += layout.offsets.at(operand.block) / size_of(operand.type);
      operand.block = Frame::scratch_block;
    }
  }
}

std::vector<Job> jobs_for(const Target& target, const PlacedGraph& placed, const Fusion& fusion) {
  std::vector<Job> single;
  for (const NodeId id : placed.work) {
    if (!fusion.is_absorbed(id)) single.push_back(job_for(target, placed, id, fusion));
  }
  const Chainer chainer(single, placed, target.context.properties());
  std::vector<Job> jobs;
  for (int next = 0; next < std::ssize(single);) {
    const int end = chainer.end_from(next);
    const bool is_chain = end > next;
    Job& job = jobs.emplace_back(std::move(single[next++]));
    for (; next < end; ++next) {
      std::ranges::copy(single[next].nodes, std::back_inserter(job.nodes));
      std::ranges::move(single[next].kernels, std::back_inserter(job.kernels));
    }
    move_to_scratch(job, placed);
    if (is_chain && job.kernels.size() > 1) {
      const std::vector<KernelSource> links = std::exchange(job.kernels, {});
      job.kernels.push_back(chain_kernel(target, links));
    }
  }
  return jobs;
}

}  // namespace tercel::opencl

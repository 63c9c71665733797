// From a graph's nodes to what its steps launch.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "backends/opencl/kernels.hpp"

namespace tercel::opencl {

// The kernels for some nodes, of which only the last one's block is read by others. All else that they write lies in
// the frame's scratch.
struct Job {
  std::vector<NodeId> nodes;
  std::vector<KernelSource> kernels;
  int64_t scratch_bytes = 0;
};

struct BlockLayout {
  std::map<NodeId, int64_t> offsets;
  int64_t bytes = 0;
};

// An arena for the blocks of the frame that hold the job's operands for which `is_wanted` is true.
BlockLayout lay_out_blocks(const Job& job, const std::function<bool(const Operand&)>& is_wanted);

// For an error.
inline std::string place_of(const Node& node) { return text("node \"", node.name, '"'); }

// For one node and those that it has absorbed. Its own blocks are not yet in the scratch.
Job job_for(const Target& target, const PlacedGraph& placed, NodeId id, const Fusion& fusion);
void move_to_scratch(Job& job, const PlacedGraph& placed);
// For all the graph's work, in order, with small kernels joined in chains.
std::vector<Job> jobs_for(const Target& target, const PlacedGraph& placed, const Fusion& fusion);

bool can_chain(const KernelSource& kernel);
// One launch that does what these do in a row. Each waits only for those whose memory it shares.
KernelSource chain_kernel(const Target& target, const std::vector<KernelSource>& kernels);
inline constexpr size_t most_links = 128;

}  // namespace tercel::opencl

#pragma once

#include <map>
#include <vector>

#include "plan/arena.hpp"
#include "plan/split_plan.hpp"

namespace tercel {

// Fills in a SplitPlan of several segments.
class Splitter {
 public:
  Splitter(SplitPlan& plan, Graph graph, std::vector<int> members, const Team& team);
  void cut(ConstantPool& constants, bool is_exact);

 private:
  using Location = SplitPlan::Location;

  void give_outputs_own_nodes();
  void note_readers();
  void add_segment(std::span<const NodeId> nodes, ConstantPool& constants, bool is_exact);
  int add_location(NodeId value, int memory, bool is_shared);
  int written_at(NodeId value);
  int read_at(NodeId value, int memory);
  void use(int location, int memory, Access access);
  void lay_out_stores();
  bool shares_host_memory(int memory);
  bool is_host(int memory) const { return team_.members[memory].accelerator == nullptr; }

  SplitPlan& plan_;
  Graph graph_;
  std::vector<int> members_;
  const Team& team_;
  std::vector<int> waves_;
  // By node: the memories in which other segments read it.
  std::vector<std::vector<int>> readers_;
  std::map<NodeId, int> output_numbers_;
  // By node: where it is written, and then its copies in other memories.
  std::vector<std::vector<int>> homes_;
  // By location, in waves.
  std::vector<Lifetime> lifetimes_;
  std::map<int, bool> sharing_;
};

}  // namespace tercel

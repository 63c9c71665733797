#pragma once

#include <map>
#include <vector>

#include "plan/backend.hpp"
#include "tercel/session.hpp"

namespace tercel::opencl {

// What the kernels of neighbouring nodes agree on.
class Fusion {
 public:
  Fusion(const PlacedGraph& placed, Precision precision);

  // The graph's own, but for a Map that has absorbed the window before it: that is the window with both expressions.
  const Node& node(NodeId id) const { return merged_.contains(id) ? merged_.at(id) : graph_[id]; }
  // Whether the node's work is left to its only reader. Besides such a window, that holds for a Dot's producer: a Map
  // or a Depthwise that gives the image of a pointwise Dot.
  bool is_absorbed(NodeId id) const { return is_absorbed_[id]; }
  // Those that it has absorbed, and then itself.
  std::vector<NodeId> nodes_of(NodeId id) const;
  // Whether a block of float32 holds float16 instead, since all that read it may round it so.
  bool is_narrow(NodeId block) const { return is_narrow_[block]; }

 private:
  void absorb_window(const PlacedGraph& placed, NodeId id);
  void absorb_producer(const PlacedGraph& placed, const Node& reader);
  void narrow(const PlacedGraph& placed);

  const Graph& graph_;
  std::map<NodeId, Node> merged_;
  std::vector<bool> is_absorbed_;
  std::vector<bool> is_narrow_;
};

}  // namespace tercel::opencl

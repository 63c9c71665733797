#include <array>

#include "graph/ops.hpp"
#include "graph/rewrite.hpp"
#include "passes/passes.hpp"

namespace tercel {

Graph lower_pads(Graph graph, ConstantPool& constants) {
  if (!graph.any_node([&](const Node& node) { return node.as<Pad>(); })) return graph;

  return rewrite(graph, constants, [&](Rewriter& rewriter, NodeId id) {
    const Pad* pad = graph[id].as<Pad>();
    if (!pad) return rewriter.keep(id);
    Value x = rewriter.input(id, 0);
    for (int axis = x.rank() - 1; axis >= 0; --axis) {
      const auto border = [&](int64_t size) {
        Dims shape = x.shape();
        shape[axis] = size;
        return broadcast(rewriter.input(id, 1), shape);
      };
      const int64_t after = graph[id].shape[axis] - x.size(axis) - pad->before[axis];
      x = concat(std::array{border(pad->before[axis]), x, border(after)}, axis);
    }
    return x;
  });
}

}  // namespace tercel

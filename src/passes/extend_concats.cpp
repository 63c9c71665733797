#include <algorithm>
#include <utility>
#include <vector>

#include "graph/rewrite.hpp"
#include "passes/passes.hpp"

namespace tercel {
namespace {

bool extends(const Node& node, const Node& earlier) {
  return node.primitive == earlier.primitive && node.inputs.size() > earlier.inputs.size() &&
         std::equal(earlier.inputs.begin(), earlier.inputs.end(), node.inputs.begin());
}

}  // namespace

Graph extend_concats(Graph graph, ConstantPool& constants) {
  // For each node, the last Concat that begins with it, and the Concat that it extends.
  std::vector<NodeId> begun(graph.size(), -1);
  std::vector<NodeId> extended(graph.size(), -1);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!graph[id].as<Concat>()) continue;
    const NodeId earlier = std::exchange(begun[graph[id].inputs[0]], id);
    if (earlier >= 0 && extends(graph[id], graph[earlier])) extended[id] = earlier;
  }
  if (std::ranges::all_of(extended, [](NodeId id) { return id < 0; })) return graph;

  return rewrite(graph, constants, [&](Rewriter& rewriter, NodeId id) {
    Node node = rewriter.translated(id);
    if (const NodeId earlier = extended[id]; earlier >= 0 && rewriter[earlier]) {
      node.inputs.erase(node.inputs.begin() + 1, node.inputs.begin() + std::ssize(graph[earlier].inputs));
      node.inputs[0] = rewriter[earlier].id();
    }
    return rewriter.builder().add(std::move(node));
  });
}

}  // namespace tercel

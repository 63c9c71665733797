#include "plan/backend.hpp"

namespace tercel {

int64_t compulsory_bytes(const Graph& graph, NodeId id) {
  int64_t bytes = graph[id].bytes();
  for (const NodeId input : graph[id].inputs) {
    const Node& node = graph[input];
    const int64_t distinct = node.as<View>() ? std::min(node.bytes(), graph[node.inputs[0]].bytes()) : node.bytes();
    bytes += graph[id].as<Gather>() ? std::min(distinct, graph[id].bytes()) : distinct;
  }
  return bytes;
}

}  // namespace tercel

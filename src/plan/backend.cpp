#include "plan/backend.hpp"

#include "base/error.hpp"
#include "base/timing.hpp"

namespace tercel {

std::string Backend::plan_key() const { return text(description(), threads(), ':'); }

double Backend::timed_run(const Step& step, const Frame& frame) const {
  return seconds_of([&] { step.kernel->run(frame); });
}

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

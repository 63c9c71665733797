#include "runtime/step_links.hpp"

#include <algorithm>
#include <set>

namespace tercel {

void StepLinks::trace(const Graph& graph, const Frame& frame, NodeId from, StepProfile& profile) const {
  std::set<size_t> sources;
  // The latest is taken first, so none is met twice.
  for (std::set<NodeId> waiting{from}; !waiting.empty();) {
    const NodeId id = waiting.extract(std::prev(waiting.end())).value();
    const Node& node = graph[id];
    if (const auto writer = writers_.find(id); writer != writers_.end()) {
      sources.insert(writer->second);
    } else if (node.as<Input>()) {
      const auto passed = passed_on_.find(frame.blocks[id]);
      if (passed != passed_on_.end()) sources.insert(passed->second.begin(), passed->second.end());
    } else if (!node.as<Known>()) {
      waiting.insert(node.inputs.begin(), node.inputs.end());
      const bool is_free = id != from && (node.as<View>() || node.as<Copy>() || node.as<Concat>());
      if (!is_free && std::ranges::count(profile.nodes, node.name) == 0) profile.nodes.emplace_back(node.name);
    }
  }
  std::ranges::reverse(profile.nodes);
  profile.sources.assign(sources.begin(), sources.end());
}

void StepLinks::add(const Plan& plan, const Step& step, const Frame& frame, StepProfile& profile) {
  if (&step == &plan.steps().front()) writers_.clear();
  trace(plan.graph(), frame, step.output, profile);
  writers_[step.output] = count_++;
  if (&step != &plan.steps().back()) return;
  for (const NodeId output : plan.graph().outputs) {
    StepProfile reader;
    trace(plan.graph(), frame, output, reader);
    passed_on_[frame.blocks[output]] = reader.sources;
  }
}

}  // namespace tercel

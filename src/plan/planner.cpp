#include "plan/planner.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "base/disk_cache.hpp"
#include "base/error.hpp"
#include "base/fork.hpp"
#include "plan/trials.hpp"

namespace tercel {
namespace {

// The same for graphs of one structure whose sizes are within about 40%, so that a decoder does not measure again for
// each token.
std::string decision_key(const Graph& graph, const Team& team, bool is_exact) {
  std::string structure;
  double constant_bytes = 1;
  double other_bytes = 1;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    structure += text(node.primitive_name(), name_of(node.type), team.pin_of(operation_of(node)));
    for (const NodeId input : node.inputs) structure += text(' ', id - input);
    if (!node.as<View>()) (node.as<Known>() ? constant_bytes : other_bytes) += static_cast<double>(node.bytes());
  }
  const auto size_class = [](double bytes) { return static_cast<int>(2 * std::log2(bytes)); };
  std::string key = text("placement ", std::hash<std::string>()(structure), ' ', size_class(constant_bytes), ' ',
                         size_class(other_bytes));
  for (const auto& [name, backend, accelerator] : team.members) {
    key += text('\n', accelerator ? accelerator->identity() : backend->description(), ' ', backend->threads(),
                !is_exact && backend->rounds() ? " fast" : " exact");
  }
  return key + '\n';
}

// A decision is a digit for each node and then its note. The disk may be read-only, so the process keeps them too.
class Decisions {
 public:
  std::optional<Decision> find(const std::string& key, size_t nodes) {
    const auto known = known_.lock();
    const auto found = known->find(key);
    const std::optional<std::string> written = found != known->end() ? found->second : load_cached(key);
    if (!written || written->find_first_not_of("01") != nodes) return std::nullopt;
    Decision decision{.note = written->substr(nodes)};
    for (const char digit : written->substr(0, nodes)) decision.wishes.push_back(digit - '0');
    return decision;
  }

  void keep(const std::string& key, const Decision& decision, bool lasts) {
    std::string written;
    for (const int wish : decision.wishes) written += wish == 1 ? '1' : '0';
    written += decision.note;
    if (lasts) store_cached(key, written);
    constexpr size_t most_known = 1024;
    const auto known = known_.lock();
    if (known->size() == most_known) known->clear();
    (*known)[key] = std::move(written);
  }

 private:
  LockedCache<std::map<std::string, std::string>> known_;
};

Decision decide(const Planner& planner, const Graph& graph, ConstantPool& constants, bool is_exact) {
  static auto& decisions = *new Decisions;  // a run may still be under way at exit
  const std::string key = decision_key(graph, planner.team, is_exact);
  if (auto decision = decisions.find(key, graph.size())) return std::move(*decision);
  Decision decision{std::vector(graph.size(), 0), "not measured until the first run"};
  if (!planner.inputs) return decision;
  try {
    decision = decide_by_trials(graph, constants, planner.team, is_exact, *planner.inputs, planner.should_stop);
    decisions.keep(key, decision, /*lasts=*/true);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::device && error.kind() != ErrorKind::out_of_memory) throw;
    decision.note = text("the trial of ", planner.team.members[1].name, " failed: ", error.what());
    decisions.keep(key, decision, /*lasts=*/false);
  }
  return decision;
}

}  // namespace

std::unique_ptr<SplitPlan> Planner::plan(Graph graph, ConstantPool& constants, bool is_exact) const {
  if (team.is_plain) return std::make_unique<SplitPlan>(std::move(graph), constants, team, is_exact);
  graph = optimise_apart(std::move(graph), constants, team);
  Decision decision = team.measures ? decide(*this, graph, constants, is_exact) : Decision();
  Assignment assignment = assign(graph, team, is_exact, decision.wishes);
  assignment.note = std::move(decision.note);
  return std::make_unique<SplitPlan>(std::move(graph), std::move(assignment), constants, team, is_exact);
}

}  // namespace tercel

#include "plan/trials.hpp"

#include <algorithm>
#include <deque>
#include <iomanip>
#include <limits>
#include <numeric>
#include <utility>

#include "base/error.hpp"
#include "base/timing.hpp"
#include "plan/split_plan.hpp"
#include "plan/split_search.hpp"

namespace tercel {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();
// No driver starts a kernel and gives its result back in less.
constexpr double least_round_trip = 15e-6;
// A split must lead by more than the noise.
constexpr double least_gain = 1.03;

// After one call to warm up. A slow one is timed only once.
template <class Work>
double median_seconds(const Work& work) {
  constexpr double enough_seconds = 0.02;
  constexpr size_t most_calls = 64;
  work();
  std::vector<double> times;
  for (double total = 0; total < enough_seconds && times.size() < most_calls;)
    total += times.emplace_back(seconds_of(work));
  std::ranges::sort(times);
  return times[(times.size() - 1) / 2];
}

std::string milliseconds(double seconds) { return text(std::setprecision(3), seconds * 1e3, " ms"); }

class Trials {
 public:
  Trials(const Graph& graph, ConstantPool& constants, const Team& team, bool is_exact, Addresses inputs,
         const StopCheck* should_stop)
      : graph_(graph),
        constants_(constants),
        team_(team),
        is_exact_(is_exact),
        inputs_(inputs),
        should_stop_(should_stop),
        workspace_(team) {
    for (const NodeId id : graph.outputs)
      outputs_.push_back(output_memory_.emplace_back(allocate_bytes(graph[id].bytes())).get());
  }
  Trials(const Trials&) = delete;
  Trials& operator=(const Trials&) = delete;
  ~Trials() { workspace_.settle(); }

  Decision decide() {
    const Candidate& host = enter(std::vector(graph_.size(), 0));
    std::string note = text("measured ", milliseconds(host.seconds), " on ", team_.members[0].name);
    if (team_.members[1].accelerator && host.seconds < least_round_trip)
      return {host.wishes, note + ", which is less than a transfer takes"};
    const Candidate& other = enter(std::vector(graph_.size(), 1));
    if (other.members == host.members) return {other.wishes, note};

    enter_splits(host, other);
    // In turns, since clocks and other programs' loads drift.
    for (int round = 0; round < 2; ++round) {
      const double best = std::ranges::min_element(candidates_, {}, &Candidate::seconds)->seconds;
      const auto is_close = [&](const Candidate& candidate) { return candidate.seconds < 2 * best; };
      if (std::ranges::count_if(candidates_, is_close) < 2) break;
      for (Candidate& candidate : candidates_) {
        if (is_close(candidate)) time(candidate);
      }
    }

    const Candidate* winner = other.seconds < host.seconds ? &other : &host;
    note = text("measured ", milliseconds(host.seconds), " on ", team_.members[0].name, ", ",
                milliseconds(other.seconds), " on ", team_.members[1].name);
    const auto split = std::ranges::min_element(candidates_.begin() + 2, candidates_.end(), {}, &Candidate::seconds);
    if (split != candidates_.end()) {
      note += text(", ", milliseconds(split->seconds), " on both");
      if (split->seconds * least_gain < winner->seconds) winner = &*split;
    }
    return {winner->wishes, note};
  }

 private:
  struct Candidate {
    std::vector<int> wishes;
    // What came of them, with any third member counted as the first.
    std::vector<int> members;
    std::unique_ptr<SplitPlan> plan;
    double seconds = never;
  };
  using ByOperation = std::unordered_map<OperationId, double>;

  const Candidate& enter(std::vector<int> wishes) {
    Assignment assignment = assign(graph_, team_, is_exact_, wishes);
    Candidate& candidate = candidates_.emplace_back(Candidate{std::move(wishes), assignment.members});
    std::ranges::replace_if(candidate.members, [](int member) { return member > 1; }, 0);
    candidate.plan = std::make_unique<SplitPlan>(graph_, std::move(assignment), constants_, team_, is_exact_);
    candidate.plan->reserve(workspace_);
    time(candidate);
    return candidate;
  }

  void run(const Candidate& candidate, const StepRunner* run_step = nullptr) {
    candidate.plan->run(workspace_, inputs_, outputs_, {should_stop_, run_step});
  }

  void time(Candidate& candidate) {
    candidate.seconds = std::min(candidate.seconds, median_seconds([&] { run(candidate); }));
  }

  void enter_splits(const Candidate& host, const Candidate& other) {
    const Costs costs = measure_costs(host, other);
    double least =
        std::min(estimate_seconds(graph_, costs, host.members), estimate_seconds(graph_, costs, other.members));
    const auto consider = [&](const std::vector<int>& members) {
      const double seconds = estimate_seconds(graph_, costs, members);
      if (seconds * least_gain >= least) return;
      least = seconds;
      enter(members);
    };
    const std::vector<int> turns = split_in_turns(graph_, costs, host.members);
    consider(turns);
    consider(move_branches(graph_, costs, turns));
  }

  Costs measure_costs(const Candidate& host, const Candidate& other) {
    Costs costs;
    if (Accelerator* accelerator = team_.members[1].accelerator) {
      constexpr int64_t many = 1 << 20;
      std::vector<std::byte> here(many);
      const auto there = allocate_on(accelerator, many);
      const auto one_way = [&](int64_t bytes) {
        return 0.5 * median_seconds([&] {
                 accelerator->upload(here.data(), there.get(), bytes);
                 accelerator->download(there.get(), here.data(), bytes);
               });
      };
      costs.per_transfer = one_way(1);
      costs.per_byte = std::max(one_way(many) - costs.per_transfer, 0.0) / many;
    }
    const auto own_time = [](const Member& member, const Step& step, const Frame& frame) {
      return member.backend->timed_run(step, frame);
    };
    costs.nodes = {by_node(host, own_time), by_node(other, own_time)};
    costs.issues = by_node(other, [](const Member& /*member*/, const Step& step, const Frame& frame) {
      return seconds_of([&] { step.kernel->run(frame); });
    });
    fit(costs, host, 0);
    fit(costs, other, 1);
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (host.members[id] == other.members[id] && host.members[id] != Team::nobody)
        costs.nodes[1 - host.members[id]][id] = never;
    }
    return costs;
  }

  // Steps that are timed alone take longer than in a run, and their times leave out the gaps between launches.
  void fit(Costs& costs, const Candidate& candidate, int member) const {
    std::vector<double>& nodes = costs.nodes[member];
    const double missing = candidate.seconds - estimate_seconds(graph_, costs, candidate.members);
    const double total = std::reduce(nodes.begin(), nodes.end());
    const auto count = static_cast<double>(std::ranges::count(candidate.members, member));
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (candidate.members[id] != member) continue;
      nodes[id] += missing > 0 ? missing / count : total > 0 ? nodes[id] * std::max(missing / total, -0.9) : 0;
    }
  }

  // The least that `measure` gives for each step, shared out over the nodes that it computes.
  template <class Measure>
  std::vector<double> by_node(const Candidate& candidate, const Measure& measure) {
    std::unordered_map<const Step*, double> steps;
    const StepRunner run_step = [&](const Member& member, const Plan& /*plan*/, const Step& step, const Frame& frame) {
      double& least = steps.try_emplace(&step, never).first->second;
      least = std::min(least, measure(member, step, frame));
    };
    for (int round = 0; round < (candidate.seconds < 0.1 ? 3 : 1); ++round) run(candidate, &run_step);

    // A segment has a graph of its own, so only the operations tell which node is which.
    ByOperation seconds;
    for (const SplitPlan::Segment& segment : candidate.plan->segments()) {
      const std::vector<NodeId>& work = segment.plan->work();
      auto first = work.begin();
      for (const Step& step : segment.plan->steps()) {
        const auto end = std::upper_bound(first, work.end(), step.output);
        for (const NodeId id : std::span(first, end))
          seconds[operation_of(segment.plan->graph()[id])] += steps[&step] / static_cast<double>(end - first);
        first = end;
      }
    }
    ByOperation counts;
    for (NodeId id = 0; id < graph_.size(); ++id)
      counts[operation_of(graph_[id])] += candidate.members[id] == Team::nobody ? 0 : 1;
    std::vector<double> nodes(graph_.size());
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const OperationId operation = operation_of(graph_[id]);
      if (candidate.members[id] != Team::nobody) nodes[id] = seconds[operation] / counts[operation];
    }
    return nodes;
  }

  const Graph& graph_;
  ConstantPool& constants_;
  const Team& team_;
  bool is_exact_;
  Addresses inputs_;
  const StopCheck* should_stop_;
  Workspace workspace_;
  std::vector<std::shared_ptr<std::byte>> output_memory_;
  std::vector<std::byte*> outputs_;
  // All on the first member, all on the second, and then the splits.
  std::deque<Candidate> candidates_;
};

}  // namespace

Decision decide_by_trials(const Graph& graph, ConstantPool& constants, const Team& team, bool is_exact,
                          Addresses inputs, const StopCheck* should_stop) {
  return Trials(graph, constants, team, is_exact, inputs, should_stop).decide();
}

}  // namespace tercel

#include "tercel/session.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/error.hpp"
#include "base/float_mode.hpp"
#include "runtime/executor.hpp"
#include "runtime/internals.hpp"
#include "runtime/lanes.hpp"
#include "runtime/step_links.hpp"
#include "runtime/teams.hpp"

namespace tercel {
namespace {

template <class Work>
decltype(auto) for_model(const Model& model, const Work& work) {
  return within(RuntimeInternals::plans_of(model).program().budget, work);
}

}  // namespace

class SessionState {
 public:
  SessionState(Model shared, SessionOptions chosen, std::shared_ptr<StateCells> variables)
      : model(std::move(shared)),
        options(std::move(chosen)),
        team(make_team(options, plans())),
        bindings(plans(), options.device, std::move(variables)),
        executor(plans(), team) {}

  static std::unique_ptr<SessionState> make(const Model& model, const SessionOptions& options) {
    auto state = std::make_unique<SessionState>(model, options, std::make_shared<StateCells>());
    check_pins(options, state->plans().code());
    return state;
  }

  ~SessionState() { own_lanes(); }

  PlanCache& plans() const { return RuntimeInternals::plans_of(model); }
  // The bindings, once no asynchronous run can touch their state.
  Bindings& idle_bindings() {
    if (own_lanes()) lanes->wait_until_idle();
    return bindings;
  }
  // The child of a fork has none at first.
  Lanes* own_lanes() {
    if (lanes && lanes->is_inherited()) std::ignore = lanes.release();
    return lanes.get();
  }

  Model model;
  SessionOptions options;
  Team team;
  Bindings bindings;
  Executor executor;
  // Null until the first asynchronous run.
  std::unique_ptr<Lanes> lanes;
};

StopCheck stop_after(std::chrono::duration<double> time) {
  return [time, start = std::chrono::steady_clock::now()] { return std::chrono::steady_clock::now() - start >= time; };
}

Session::Session(const Model& model, const SessionOptions& options)
    : state_(for_model(model, [&] {
        const FloatMode mode(Denormals::kept);
        return SessionState::make(model, options);
      })) {}
Session::Session(std::unique_ptr<SessionState> state) : state_(std::move(state)) {}
Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

const Model& Session::model() const { return state_->model; }
int Session::threads() const {
  int threads = 1;
  for (const Member& member : state_->team.members) threads = std::max(threads, member.backend->threads());
  return threads;
}
std::string Session::device_description() const { return description_of(state_->team); }
void Session::bind_input(size_t index, Tensor tensor) {
  for_model(model(), [&] { state_->bindings.bind_input(index, std::move(tensor)); });
}
void Session::bind_output(size_t index, Tensor tensor) {
  for_model(model(), [&] { state_->bindings.bind_output(index, std::move(tensor)); });
}
void Session::pair(size_t input, size_t output, const Tensor& initial) {
  for_model(model(), [&] { state_->idle_bindings().pair(input, output, initial); });
}
void Session::reset_state() {
  for_model(model(), [&] { state_->idle_bindings().reset_state(); });
}
State Session::save_state() const {
  return for_model(model(), [&] { return state_->idle_bindings().save_state(); });
}
void Session::restore_state(const State& state) {
  for_model(model(), [&] { state_->idle_bindings().restore_state(state); });
}
void Session::run() { state_->executor.run(state_->idle_bindings()); }
void Session::run(const StopCheck& should_stop) {
  state_->executor.run(state_->idle_bindings(), {should_stop ? &should_stop : nullptr});
}
const Tensor& Session::output(size_t index) const { return state_->idle_bindings().output(index); }
MemoryUse Session::memory_use() const { return state_->executor.memory_use(); }

std::vector<NodePlacement> Session::placement() const {
  return report_placement(state_->team, state_->plans().code(), state_->executor.stages());
}

PendingRun Session::run_async(StopCheck should_stop) {
  return for_model(model(), [&] {
    if (!state_->own_lanes())
      state_->lanes =
          std::make_unique<Lanes>(state_->plans(), state_->team, state_->options.device, state_->bindings.variables());
    return PendingRun(state_->lanes->start(state_->bindings, std::move(should_stop)));
  });
}

Session Session::signature(std::string_view name) const {
  return for_model(model(), [&] {
    return Session(
        std::make_unique<SessionState>(model().signature(name), state_->options, state_->bindings.variables()));
  });
}

std::optional<std::vector<Dims>> Session::prepare() {
  const Stage& stage = state_->executor.prepare(state_->idle_bindings());
  if (stage.next) return std::nullopt;
  auto shapes = for_model(model(), [&] { return std::vector<Dims>(model().outputs().size()); });
  for (size_t index = 0; index < shapes.size(); ++index) shapes[index] = stage.plan->output(index).shape;
  return shapes;
}

std::vector<StepProfile> Session::profile(int runs) {
  if (runs < 1) invalid_argument("a profile needs at least 1 run, not ", runs);
  std::vector<StepProfile> profiles;
  std::vector<std::vector<double>> times;
  StepLinks links;
  std::vector<std::pair<const Backend*, Work>> work;
  for (int run = 0; run < runs; ++run) {
    size_t index = 0;
    const StepRunner run_step = [&](const Member& member, const Plan& plan, const Step& step, const Frame& frame) {
      if (index == profiles.size()) {
        const Node& node = plan.graph()[step.output];
        profiles.push_back(
            {std::string(node.name), step.description, node.shape, step.work.multiplies, step.work.bytes});
        links.add(plan, step, frame, profiles.back());
        times.emplace_back().reserve(runs);
        profiles.back().device = member.name;
        work.emplace_back(member.backend.get(), step.work);
      }
      times[index++].push_back(member.backend->timed_run(step, frame));
    };
    state_->executor.run(state_->idle_bindings(), {.run_step = &run_step});
  }
  for (size_t index = 0; index < profiles.size(); ++index) {
    StepProfile& step = profiles[index];
    std::ranges::sort(times[index]);
    step.seconds = times[index][times[index].size() / 2];
    step.floor_seconds = work[index].first->floor_seconds(work[index].second);
  }
  return profiles;
}

void RuntimeInternals::poison(Session& session) {
  session.state_->executor.poison();
  session.state_->bindings.poison_own_outputs();
}

}  // namespace tercel

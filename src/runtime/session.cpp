#include "tercel/session.hpp"

#include <algorithm>
#include <utility>

#include "backends/cpu/cpu.hpp"
#include "backends/opencl/opencl.hpp"
#include "backends/reference/reference.hpp"
#include "base/error.hpp"
#include "runtime/executor.hpp"
#include "runtime/internals.hpp"
#include "runtime/step_links.hpp"
#include "tensor/buffer.hpp"

namespace tercel {
namespace {

std::unique_ptr<Backend> backend_for(const SessionOptions& options, PlanCache& plans) {
  if (Accelerator* accelerator = TensorInternals::accelerator(options.device)) {
    const auto has_plan = [&plans](const std::string& key) { return plans.has_key_from(key); };
    return opencl::make_backend(*accelerator, options.precision, has_plan);
  }
  return options.device == Device::cpu() ? cpu::make_backend(options.threads, options.precision)
                                         : reference::make_backend();
}

}  // namespace

class SessionState {
 public:
  SessionState(Model shared, const SessionOptions& options, std::shared_ptr<StateCells> variables)
      : model(std::move(shared)),
        device(options.device),
        precision(options.precision),
        bindings(RuntimeInternals::plans_of(model), device, std::move(variables)),
        executor(RuntimeInternals::plans_of(model), backend_for(options, RuntimeInternals::plans_of(model)),
                 TensorInternals::accelerator(device)) {}

  Model model;
  Device device;
  Precision precision;
  Bindings bindings;
  Executor executor;
};

Session::Session(const Model& model, const SessionOptions& options)
    : state_(std::make_unique<SessionState>(model, options, std::make_shared<StateCells>())) {}
Session::Session(std::unique_ptr<SessionState> state) : state_(std::move(state)) {}
Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

const Model& Session::model() const { return state_->model; }
int Session::threads() const { return state_->executor.backend().threads(); }
std::string Session::device_description() const { return state_->executor.backend().description(); }
void Session::bind_input(size_t index, Tensor tensor) { state_->bindings.bind_input(index, std::move(tensor)); }
void Session::bind_output(size_t index, Tensor tensor) { state_->bindings.bind_output(index, std::move(tensor)); }
void Session::pair(size_t input, size_t output, const Tensor& initial) {
  state_->bindings.pair(input, output, initial);
}
void Session::reset_state() { state_->bindings.reset_state(); }
State Session::save_state() const { return state_->bindings.save_state(); }
void Session::restore_state(const State& state) { state_->bindings.restore_state(state); }
void Session::run() { state_->executor.run(state_->bindings); }
const Tensor& Session::output(size_t index) const { return state_->bindings.output(index); }
MemoryUse Session::memory_use() const { return state_->executor.memory_use(); }

Session Session::signature(std::string_view name) const {
  const SessionOptions options{state_->device, threads(), state_->precision};
  return Session(std::make_unique<SessionState>(model().signature(name), options, state_->bindings.variables()));
}

std::optional<std::vector<Dims>> Session::prepare() {
  const Stage& stage = state_->executor.prepare(state_->bindings);
  if (stage.next) return std::nullopt;
  std::vector<Dims> shapes;
  while (shapes.size() < model().outputs().size()) shapes.push_back(stage.plan->output(shapes.size()).shape);
  return shapes;
}

std::vector<StepProfile> Session::profile(int runs) {
  if (runs < 1) invalid_argument("a profile needs at least 1 run, not ", runs);
  std::vector<StepProfile> profiles;
  std::vector<std::vector<double>> times;
  std::vector<Work> work;
  StepLinks links;
  for (int run = 0; run < runs; ++run) {
    size_t index = 0;
    state_->executor.run(state_->bindings, [&](const Plan& plan, const Step& step, const Frame& frame) {
      if (index == profiles.size()) {
        const Node& node = plan.graph()[step.output];
        profiles.push_back(
            {std::string(node.name), step.description, node.shape, step.work.multiplies, step.work.bytes});
        links.add(plan, step, frame, profiles.back());
        times.emplace_back().reserve(runs);
        work.push_back(step.work);
      }
      times[index++].push_back(state_->executor.backend().timed_run(step, frame));
    });
  }
  for (size_t index = 0; index < profiles.size(); ++index) {
    StepProfile& step = profiles[index];
    std::ranges::sort(times[index]);
    step.seconds = times[index][times[index].size() / 2];
    step.floor_seconds = state_->executor.backend().floor_seconds(work[index]);
  }
  return profiles;
}

void RuntimeInternals::poison(Session& session) {
  session.state_->executor.poison();
  session.state_->bindings.poison_own_outputs();
}

}  // namespace tercel

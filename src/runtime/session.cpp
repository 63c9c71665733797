#include "tercel/session.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "backends/cpu/cpu.hpp"
#include "backends/reference/reference.hpp"
#include "base/error.hpp"
#include "runtime/executor.hpp"
#include "runtime/internals.hpp"

namespace tercel {

class SessionState {
 public:
  SessionState(Model shared, const SessionOptions& options)
      : model(std::move(shared)),
        bindings(model, options.device),
        executor(RuntimeInternals::plans_of(model),
                 options.device == Device::cpu() ? cpu::make_backend(options.threads) : reference::make_backend()) {}

  Model model;
  Bindings bindings;
  Executor executor;
};

Session::Session(const Model& model, const SessionOptions& options)
    : state_(std::make_unique<SessionState>(model, options)) {}
Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

const Model& Session::model() const { return state_->model; }
int Session::threads() const { return state_->executor.backend().threads(); }
std::string Session::device_description() const { return state_->executor.backend().description(); }
void Session::bind_input(size_t index, Tensor tensor) { state_->bindings.bind_input(index, std::move(tensor)); }
void Session::bind_output(size_t index, Tensor tensor) { state_->bindings.bind_output(index, std::move(tensor)); }
void Session::run() { state_->executor.run(state_->bindings); }
const Tensor& Session::output(size_t index) const { return state_->bindings.output(index); }
MemoryUse Session::memory_use() const { return state_->executor.memory_use(); }

std::optional<std::vector<Dims>> Session::prepare() {
  const Stage& stage = state_->executor.prepare(state_->bindings);
  if (stage.next) return std::nullopt;
  std::vector<Dims> shapes;
  for (const NodeId id : stage.plan->graph().outputs) shapes.push_back(stage.plan->graph()[id].shape);
  return shapes;
}

std::vector<StepProfile> Session::profile(int runs) {
  if (runs < 1) invalid_argument("a profile needs at least 1 run, not ", runs);
  std::vector<StepProfile> profiles;
  std::vector<std::vector<double>> times;
  std::vector<Work> work;
  for (int run = 0; run < runs; ++run) {
    size_t index = 0;
    state_->executor.run(state_->bindings, [&](const Plan& plan, const Step& step, const Frame& frame) {
      if (index == profiles.size()) {
        const Node& node = plan.graph()[step.output];
        profiles.push_back(
            {std::string(node.name), step.description, node.shape, step.work.multiplies, step.work.bytes});
        times.emplace_back().reserve(runs);
        work.push_back(step.work);
      }
      const auto start = std::chrono::steady_clock::now();
      step.kernel->run(frame);
      times[index++].push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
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

#include "backends/opencl/tuner.hpp"

#include <algorithm>
#include <chrono>
#include <limits>
#include <map>
#include <utility>

#include "backends/opencl/jobs.hpp"
#include "backends/opencl/opencl.hpp"
#include "backends/opencl/stopwatch.hpp"

namespace tercel::opencl {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();

// The session may drop its plan before the run has ended.
struct PlanCopy {
  PlanCopy(PlacedGraph graph, Precision precision) : placed(std::move(graph)), fusion(placed, precision) {}
  PlacedGraph placed;
  Fusion fusion;
};

// One of a model's Dots, for all that have its product.
struct Layer {
  Target target;
  std::shared_ptr<const PlanCopy> plan;
  NodeId id;
  int64_t repeats = 0;
  std::vector<Schedule> schedules;
  // For each of them: 0 until it is tried.
  std::vector<double> seconds;
  int64_t trials = 0;
  size_t first = 0;
  size_t best = 0;
};

int64_t differences(const Schedule& a, const Schedule& b) {
  return int64_t{a.pixels != b.pixels} + int64_t{a.vectors != b.vectors} + int64_t{a.down != b.down} +
         int64_t{a.across != b.across} + int64_t{a.parts != b.parts} + int64_t{a.chunk != b.chunk} +
         int64_t{a.stages != b.stages} + 4 * (int64_t{a.winograd != b.winograd} + int64_t{a.fuses != b.fuses});
}

class Tuner {
 public:
  static inline thread_local Tuner* listening = nullptr;

  void add(const Target& target, const PlacedGraph& placed) {
    if (!stopwatch_) stopwatch_.emplace(*(context_ = &target.context));
    if (std::exchange(last_plan_, &placed) == &placed || &target.context != context_) return;
    const auto plan = std::make_shared<const PlanCopy>(placed, target.precision);
    for (const NodeId id : placed.work) {
      if (!plan->fusion.node(id).as<Dot>() || plan->fusion.is_absorbed(id)) continue;
      ++layers_.try_emplace(product_of({target, plan->placed, id, &plan->fusion}), Layer{target, plan, id})
            .first->second.repeats;
    }
  }

  bool has_device() const { return context_ != nullptr; }

  // Gives a trial to the layer that has had the fewest for its time. False once there is none left.
  bool advance() {
    const auto promise = [](const auto& entry) {
      const Layer& layer = entry.second;
      if (layer.trials == 0) return never;
      if (layer.trials == std::ssize(layer.schedules)) return 0.0;
      return layer.seconds[layer.best] * static_cast<double>(layer.repeats) / static_cast<double>(layer.trials);
    };
    const auto next = std::ranges::max_element(layers_, {}, promise);
    if (next == layers_.end() || promise(*next) == 0) return false;
    auto& [product, layer] = *next;
    const size_t index = layer.trials++ == 0 ? begin(product, layer) : next_schedule(product, layer);
    layer.seconds[index] = seconds_of(layer, index);
    // Less than this is noise.
    if (layer.seconds[index] < 0.99 * layer.seconds[layer.best]) layer.best = index;
    return true;
  }

  Tuned keep() const {
    Tuned tuned{.layers = std::ssize(layers_)};
    Schedules::Table table;
    for (const auto& [product, layer] : layers_) {
      tuned.trials += layer.trials;
      if (layer.best != layer.first) table[product] = layer.schedules[layer.best];
    }
    tuned.improved = std::ssize(table);
    if (!table.empty()) context_->schedules().keep(std::move(table));
    return tuned;
  }

 private:
  // The schedule to beat is the one in use.
  size_t begin(const Product& product, Layer& layer) const {
    layer.schedules = ranked(product, context_->properties());
    layer.seconds.resize(layer.schedules.size());
    const auto in_use = std::ranges::find(layer.schedules, context_->schedules().best(product));
    return layer.first = layer.best = in_use - layer.schedules.begin();
  }

  // By turns, the next in rank, and one that is near the best so far and that the cost model thinks well of.
  size_t next_schedule(const Product& product, const Layer& layer) const {
    if (layer.trials % 2 == 0) return std::ranges::find(layer.seconds, 0) - layer.seconds.begin();
    std::pair<double, size_t> least{never, 0};
    for (size_t index = 0; index < layer.schedules.size(); ++index) {
      const Schedule& schedule = layer.schedules[index];
      const auto distance = static_cast<double>(differences(schedule, layer.schedules[layer.best]));
      if (layer.seconds[index] == 0)
        least = std::min(least, {cost_of(product, schedule, context_->properties()) * (1 + distance / 8), index});
    }
    return least.second;
  }

  // What the layer adds to a run.
  double seconds_of(const Layer& layer, size_t index) {
    Target target = layer.target;
    target.is_specialised = true;
    target.rank = static_cast<int64_t>(index) + 1;
    Job job = job_for(target, layer.plan->placed, layer.id, layer.plan->fusion);
    move_to_scratch(job, layer.plan->placed);
    // A kernel that would be in a chain is timed in a chain of itself.
    constexpr size_t links = 8;
    std::vector<KernelSource> timed;
    timed.reserve(job.kernels.size());
    for (const KernelSource& kernel : job.kernels)
      timed.push_back(can_chain(kernel) ? chain_kernel(target, std::vector(links, kernel)) : kernel);
    Compiled compiled = compile_kernels(
        *context_, [&](int64_t group) { return group >= target.largest_group ? timed : std::vector<KernelSource>(); });
    if (compiled.launches.empty()) return never;

    std::vector<std::byte*> blocks(layer.plan->placed.graph.size() - Frame::null_block);
    const Constant::Elements memory = lay_out(job, blocks.data() - Frame::null_block);
    double seconds = 0;
    for (size_t i = 0; i < job.kernels.size(); ++i) {
      const double own = stopwatch_->seconds_in_a_row(compiled.launches[i], blocks.data() - Frame::null_block) /
                         (can_chain(job.kernels[i]) ? links : 1);
      if (own == 0) fail(ErrorKind::device, context_->name(), " does not tell how long its kernels take");
      seconds += own + overhead_of(job.kernels[i]);
    }
    return seconds;
  }

  // In a run, the host must launch the kernel unless it is chained, and the cache may lack its weights.
  double overhead_of(const KernelSource& kernel) {
    int64_t bytes = 0;
    for (const Operand& operand : kernel.operands()) bytes += operand.constant ? operand.extent_bytes() : 0;
    return (stopwatch_->floor_seconds({.bytes = bytes}) + (can_chain(kernel) ? 0 : stopwatch_->idle_seconds())) / 2;
  }

  // Zeros for each of the job's blocks.
  Constant::Elements lay_out(const Job& job, std::byte** blocks) const {
    const BlockLayout layout = lay_out_blocks(job, [](const Operand& /*operand*/) { return true; });
    Constant::Elements memory = context_->zeros(layout.bytes);
    for (const auto& [block, offset] : layout.offsets) blocks[block] = const_cast<std::byte*>(memory.get()) + offset;
    return memory;
  }

  Context* context_ = nullptr;
  std::optional<Stopwatch> stopwatch_;
  const PlacedGraph* last_plan_ = nullptr;
  std::map<Product, Layer> layers_;
};

}  // namespace

void show_tuner(const Target& target, const PlacedGraph& placed) {
  if (Tuner::listening) Tuner::listening->add(target, placed);
}

std::optional<Tuned> tune(const std::function<void()>& run, double seconds,
                          const std::function<void(double)>& progress) {
  Tuner tuner;
  {
    const auto stop = [](Tuner* /*tuner*/) { Tuner::listening = nullptr; };
    const std::unique_ptr<Tuner, decltype(stop)> listening(Tuner::listening = &tuner);
    run();
  }
  if (!tuner.has_device()) return std::nullopt;
  const auto start = std::chrono::steady_clock::now();
  for (double share = 0; share < 1;) {
    const bool has_tried = tuner.advance();
    const std::chrono::duration<double> passed = std::chrono::steady_clock::now() - start;
    share = has_tried ? std::min(passed.count() / seconds, 1.0) : 1;
    if (progress) progress(share);
  }
  return tuner.keep();
}

}  // namespace tercel::opencl

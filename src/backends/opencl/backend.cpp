#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "backends/opencl/jobs.hpp"
#include "backends/opencl/launch.hpp"
#include "backends/opencl/opencl.hpp"
#include "backends/opencl/stopwatch.hpp"
#include "backends/opencl/tuner.hpp"

namespace tercel::opencl {
namespace {

// One job's launches. They only enqueue, unless the last must be asked whether it met a bad index.
class JobKernel final : public Kernel {
 public:
  JobKernel(const PlacedGraph& placed, NodeId id, std::vector<Launch> launches, const KernelSource& last)
      : context_(last.target().context.shared_from_this()),
        target_(last.target()),
        placed_(placed),
        node_(placed.graph[id]),
        launches_(std::move(launches)),
        fault_(last.fault),
        fault_range_(last.fault_range) {}

  void run(const Frame& frame) const override {
    show_tuner(target_, placed_);
    for_each_launch([&](Launch& launch) { launch.enqueue(*context_, frame.blocks, context_->queue()); });
  }

  double timed_run(const Frame& frame, Stopwatch& stopwatch) const {
    double seconds = 0;
    for_each_launch([&](Launch& launch) { seconds += stopwatch.seconds_of(launch, frame.blocks); });
    return seconds;
  }

 private:
  template <class Visit>
  void for_each_launch(const Visit& visit) const {
    const std::scoped_lock lock(mutex_);
    with_place([&] { return place_of(node_); },
               [&] {
                 std::ranges::for_each(launches_, visit);
                 if (fault_) check_indices();
               });
  }

  void check_indices() const {
    static constexpr std::array<int32_t, 3> none{};
    std::array<int32_t, 3> words{};
    auto* address = const_cast<std::byte*>(fault_.get());
    context_->download(address, reinterpret_cast<std::byte*>(words.data()), sizeof words);
    if (words == none) return;
    context_->upload(reinterpret_cast<const std::byte*>(none.data()), address, sizeof none);
    context_->finish();  // the next launch may come from another queue
    int64_t index = 0;
    std::memcpy(&index, &words[1], sizeof index);
    invalid_argument("the index ", index, " is out of range for ", fault_range_);
  }

  std::shared_ptr<Context> context_;
  Target target_;
  const PlacedGraph& placed_;
  const Node& node_;
  // Sessions share the launches, whose arguments are state.
  mutable std::mutex mutex_;
  mutable std::vector<Launch> launches_;
  Constant::Elements fault_;
  std::string fault_range_;
};

Work work_of(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const auto shape = [&](size_t input) -> const Dims& { return graph[node.inputs[input]].shape; };
  int64_t each = 0;
  if (node.as<Dot>()) each = shape(1).slice(2, 5).count();
  if (node.as<Depthwise>()) each = shape(1).slice(0, 2).count();
  if (node.as<Attention>()) each = shape(1)[1] * (shape(1)[3] + shape(2)[3]) / shape(2)[3];
  if (node.as<Recurrent>()) each = shape(1)[1];
  return {.multiplies = node.shape.count() * each, .bytes = compulsory_bytes(graph, id)};
}

// All but its kernel and its description.
Step step_for(const Job& job, const PlacedGraph& placed) {
  Step step{.output = job.nodes.back(), .scratch_bytes = job.scratch_bytes};
  for (const NodeId id : job.nodes) {
    const Work work = work_of(placed.graph, id);
    step.work.multiplies += work.multiplies;
    step.work.bytes += work.bytes;
    std::ranges::copy_if(placed.graph[id].inputs, std::back_inserter(step.reads), [&](NodeId input) {
      const NodeId block = placed.places[input].block;
      const auto lies_there = [&](NodeId node) { return placed.places[node].block == block; };
      return !placed.graph[block].as<Known>() && std::ranges::none_of(job.nodes, lies_there);
    });
  }
  return step;
}

class OpenClBackend final : public Backend {
 public:
  OpenClBackend(Context& context, Precision precision, HasPlan has_plan)
      : context_(context.shared_from_this()),
        precision_(precision),
        has_plan_(std::move(has_plan)),
        version_(context.schedules().version()),
        stopwatch_(context) {
    if (precision == Precision::fast) exact_ = std::make_unique<OpenClBackend>(context, Precision::exact, has_plan_);
  }

  std::string description() const override { return text(context_->name(), " (", context_->properties().name, ")"); }
  std::string plan_key() const override {
    return text("opencl", context_->serial(), '.', version_, precision_ == Precision::fast ? " fast:" : ":");
  }
  int threads() const override { return 1; }
  bool optimises() const override { return true; }
  double floor_seconds(const Work& work) const override { return stopwatch_.floor_seconds(work); }

  bool accepts(const Graph& graph, const Node& node, int operand, const Strided& layout) const override {
    return takes_any_strides(graph, node, operand) || layout.is_dense();
  }

  double timed_run(const Step& step, const Frame& frame) const override {
    return static_cast<const JobKernel&>(*step.kernel).timed_run(frame, stopwatch_);
  }

  const Backend& exact() const override { return exact_ ? *exact_ : *this; }

  std::string refusal(const PlacedGraph& placed, NodeId id) const override try {
    if (placed.graph[id].as<Concat>()) return {};  // its pieces are written in place
    const Target target{*context_, largest_group_of(context_->properties()), specialises(), precision_};
    kernels_for({target, placed, id});
    return {};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported) throw;
    return error.what();
  }

  std::vector<Step> compile(const PlacedGraph& placed) const override {
    const bool is_specialised = specialises();
    const Fusion fusion(placed, precision_);
    std::vector<Job> jobs;
    Compiled compiled = compile_kernels(*context_, [&](int64_t largest_group) {
      jobs = jobs_for({*context_, largest_group, is_specialised, precision_, setting("TERCEL_OPENCL_RANK", 0)}, placed,
                      fusion);
      std::vector<KernelSource> sources;
      for (Job& job : jobs) std::ranges::move(job.kernels, std::back_inserter(sources));
      return sources;
    });

    std::vector<Step> steps;
    size_t next = 0;
    for (const Job& job : jobs) {
      std::vector<Launch> own;
      while (own.size() < job.kernels.size()) own.push_back(std::move(compiled.launches[next++]));
      const KernelSource& last = compiled.sources[next - 1];
      Step& step = steps.emplace_back(step_for(job, placed));
      step.kernel = std::make_unique<JobKernel>(placed, step.output, std::move(own), last);
      step.description = last.description;
    }
    return steps;
  }

 private:
  // A model's first plan has its sizes compiled in. Later ones share kernels that take them as arguments.
  bool specialises() const { return !has_plan_() && setting("TERCEL_OPENCL_GENERIC", 0) == 0; }

  std::shared_ptr<Context> context_;
  Precision precision_;
  HasPlan has_plan_;
  int64_t version_;
  std::unique_ptr<OpenClBackend> exact_;
  mutable Stopwatch stopwatch_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(Accelerator& accelerator, Precision precision, HasPlan has_plan) {
  return std::make_unique<OpenClBackend>(static_cast<Context&>(accelerator), precision, std::move(has_plan));
}

}  // namespace tercel::opencl

// Reductions, arg max, softmax and normalisation, on a dense input seen as [outer, length, inner].
#include <algorithm>

#include "backends/cpu/map_program.hpp"
#include "backends/cpu/steps.hpp"
#include "backends/cpu/tape.hpp"
#include "backends/cpu/thread_pool.hpp"

namespace tercel::cpu {
namespace {

// What one task of a step works on: `inner` elements a row with rows `stride` apart, or `inner` lines if that is 1.
struct Slab {
  int64_t position;          // in the input
  int64_t reduced_position;  // in an output whose `length` is 1
  int64_t inner;
  int64_t stride;
};

class Lines {
 public:
  Lines(const Context& context, NodeId id, int first, int last, double cycles_per_vector)
      : input(context.placed.places[context.node(id).inputs[0]]),
        output(context.placed.places[id]),
        outer(input.layout.shape.slice(0, first).count()),
        length(input.layout.shape.slice(first, last).count()),
        inner(input.layout.shape.slice(last, input.layout.rank()).count()),
        cycles(cycles_per_vector * static_cast<double>(inner == 1 ? outer * (4 + context.vectors(length))
                                                                  : outer * length * context.vectors(inner))),
        threads_(context.threads),
        by_columns_(outer < threads_ && inner >= 2 * column_granule),
        tasks_(context.task_count(cycles, by_columns_ ? inner / column_granule : outer)) {}

  // Calls `work(slab, thread)` for all of the input.
  template <class Work>
  void share_out(const Work& work) const {
    parallel_for(threads_, tasks_, [&](int64_t task, int thread) {
      const Range outers = by_columns_ ? Range{0, outer} : part_of({0, outer}, task, tasks_);
      if (inner == 1) return work(Slab{outers.begin * length, outers.begin, outers.size(), 1}, thread);
      const Range columns = by_columns_ ? part_of({0, inner}, task, tasks_, column_granule) : Range{0, inner};
      for (int64_t i = outers.begin; i < outers.end; ++i) {
        work(Slab{i * length * inner + columns.begin, i * inner + columns.begin, columns.size(), inner}, thread);
      }
    });
  }

  Step shortened(const Context& context, Step step) const { return context.shortened(std::move(step), cycles, tasks_); }

  const Place& input;
  const Place& output;
  int64_t outer;
  int64_t length;
  int64_t inner;
  double cycles;

 private:
  static constexpr int64_t column_granule = 32;
  int threads_;
  bool by_columns_;
  int64_t tasks_;
};

Fold fold_of(Reduction kind) {
  if (kind == Reduction::min || kind == Reduction::max) return kind == Reduction::min ? Fold::min : Fold::max;
  return kind == Reduction::product ? Fold::product : Fold::sum;
}

}  // namespace

Step make_reduce_step(const Context& context, NodeId id) {
  const Reduce& reduce = *context.node(id).as<Reduce>();
  const Lines lines(context, id, reduce.first, reduce.last, 2);
  const Fold fold = fold_of(reduce.kind);
  const float scale = reduce.kind == Reduction::mean ? 1 / static_cast<float>(lines.length) : 1;
  const Kernels& kernels = context.kernels;
  Step step = context.step_for(id);
  // A global pool is shared out by pixels, as the layer before it was, and the threads' results are folded in turn.
  const int64_t parts = lines.outer == 1 && lines.length > lines.inner / 4
                            ? std::min<int64_t>(context.threads, context.task_count(lines.cycles, lines.length))
                            : 1;
  if (parts > 1) {
    step.scratch_bytes = parts * lines.inner * int64_t{sizeof(float)};
    step.kernel = make_kernel([=, &kernels](const Frame& frame) {
      auto* partial = reinterpret_cast<float*>(frame.scratch);
      const int64_t inner = lines.inner;
      parallel_for(static_cast<int>(parts), parts, [&](int64_t part, int /*thread*/) {
        const Range own = part_of({0, lines.length}, part, parts);
        call(kernels.reduce, fold, floats_at(frame, lines.input) + own.begin * inner, own.size(), inner, inner, 1,
             partial + part * inner);
      });
      call(kernels.reduce, fold, partial, parts, inner, inner, scale, floats_at(frame, lines.output));
    });
    return step;
  }
  step.kernel = make_kernel([=, &kernels](const Frame& frame) {
    lines.share_out([&](const Slab& slab, int /*thread*/) {
      call(kernels.reduce, fold, floats_at(frame, lines.input) + slab.position, lines.length, slab.inner, slab.stride,
           scale, floats_at(frame, lines.output) + slab.reduced_position);
    });
  });
  return lines.shortened(context, std::move(step));
}

Step make_arg_extreme_step(const Context& context, NodeId id) {
  const ArgExtreme& extreme = *context.node(id).as<ArgExtreme>();
  const Lines lines(context, id, extreme.axis, extreme.axis + 1, 3);
  const DType type = context.node(context.node(id).inputs[0]).type;
  Step step = context.step_for(id);
  step.kernel = make_kernel([=, &kernels = context.kernels](const Frame& frame) {
    lines.share_out([&](const Slab& slab, int /*thread*/) {
      const std::byte* input =
          frame.blocks[lines.input.block] + (lines.input.layout.offset + slab.position) * size_of(type);
      kernels.arg_max(element_of(type), extreme.largest ? 1 : -1, input, lines.length, slab.inner, slab.stride,
                      frame.array(DType::int64, lines.output).origin<int64_t>() + slab.reduced_position);
    });
  });
  return step;
}

Step make_softmax_step(const Context& context, NodeId id) {
  const int axis = context.node(id).as<Softmax>()->axis;
  const Lines lines(context, id, axis, axis + 1, 12);
  const Kernels& kernels = context.kernels;
  // Short lines are turned on their side, a batch at a time, so that a vector holds one element of many lines.
  constexpr int64_t batch = 64;
  const bool turns = lines.inner == 1 && lines.length <= 2 * kernels.lanes && lines.outer >= kernels.lanes;
  Step step = context.step_for(id);
  step.overwritable = step.reads;
  step.scratch_bytes = turns ? batch * lines.length * int64_t{sizeof(float)} : 0;
  step.kernel = make_kernel([=, &kernels](const Frame& frame) {
    lines.share_out([&](const Slab& slab, int thread) {
      float* input = floats_at(frame, lines.input) + slab.position;
      float* output = floats_at(frame, lines.output) + slab.position;
      const int64_t length = lines.length;
      if (!turns) return call(kernels.softmax, input, length, slab.inner, slab.stride, output);
      auto* turned = reinterpret_cast<float*>(frame.scratch_of(thread));
      for (int64_t line = 0; line < slab.inner; line += batch) {
        const int64_t count = std::min(batch, slab.inner - line);
        call(kernels.copy, {input + line * length, 1, length}, {turned, batch, 1}, length, count);
        call(kernels.softmax, turned, length, count, batch, turned);
        call(kernels.copy, {turned, 1, batch}, {output + line * length, length, 1}, count, length);
      }
    });
  });
  return lines.shortened(context, std::move(step));
}

Step make_normalize_step(const Context& context, NodeId id) {
  const Node& node = context.node(id);
  const Lines lines(context, id, node.shape.rank() - 1, node.shape.rank(), 3);
  Step step = context.step_for(id);
  step.overwritable = {node.inputs[0]};
  step.kernel = make_kernel([=, &kernels = context.kernels, &rule = *node.as<Normalize>(),
                             &scale = context.placed.places[node.inputs[1]],
                             &shift = context.placed.places[node.inputs[2]]](const Frame& frame) {
    lines.share_out([&](const Slab& slab, int /*thread*/) {
      const auto rows = [&](const Place& place) {
        return Matrix{floats_at(frame, place) + slab.position, lines.length, 1};
      };
      call(kernels.normalize, {rows(lines.input), rows(lines.output), floats_at(frame, scale), floats_at(frame, shift),
                               slab.inner, lines.length, rule.epsilon, rule.centres});
    });
  });
  return lines.shortened(context, std::move(step));
}

}  // namespace tercel::cpu

// Threads share a batch by rows and never meet. Weights that outgrow one core's cache they share by units instead, and
// meet after each step.
#include <algorithm>

#include "backends/cpu/constant_keys.hpp"
#include "backends/cpu/steps.hpp"
#include "backends/cpu/tape.hpp"
#include "backends/cpu/thread_pool.hpp"
#include "base/arithmetic.hpp"
#include "graph/constant.hpp"

namespace tercel::cpu {
namespace {

// As RecurrentArgs has them.
Constant::Elements packed_weights(Context& context, const Constant& weights, int64_t gates) {
  const int64_t lanes = context.kernels.lanes;
  const int64_t units = weights.shape()[0];

  return weights.packed({key_of(Kept::recurrent_weights), lanes}, [&] {
    const auto memory = context.pages.allocate(round_up(units, lanes) * units * gates * int64_t{sizeof(float)});
    const Constant::Elements elements = weights.elements();
    auto* from = reinterpret_cast<float*>(const_cast<std::byte*>(elements.get()));
    for (int64_t unit = 0; unit < units; unit += lanes) {
      context.kernels.copy({from + unit, units, 1},
                           {reinterpret_cast<float*>(memory.get()) + unit * units * gates, lanes, 1}, units * gates,
                           std::min(lanes, units - unit));
    }
    return memory;
  });
}

// The first two axes.
Matrix matrix_of(const Frame& frame, const Place& place) {
  return {floats_at(frame, place), place.layout.strides[0], place.layout.strides[1]};
}

}  // namespace

Step make_recurrent_step(Context& context, NodeId id) {
  const Node& node = context.node(id);
  const Recurrent& rule = *node.as<Recurrent>();
  const int64_t steps = context.node(node.inputs[0]).shape[0];
  const int64_t batch = node.shape[1];
  const int64_t units = node.shape[2];
  const int64_t gates = gate_count(rule.cell);
  const int64_t vectors = context.vectors(units);
  const int64_t stride = vectors * context.kernels.lanes;
  const int64_t weight_bytes = stride * units * gates * int64_t{sizeof(float)};
  const double step_cycles = static_cast<double>(batch * vectors * gates * (units + 20));
  const bool by_units = batch < context.threads || weight_bytes > context.cache_bytes;
  const int64_t tasks = std::min<int64_t>(
      context.threads, by_units ? context.task_count(step_cycles, vectors)
                                : context.task_count(step_cycles * static_cast<double>(steps), batch));

  Step step = context.step_for(id);
  step.reads.erase(step.reads.begin() + 1);
  step.description = rule.cell == Cell::lstm ? "lstm" : rule.cell == Cell::gru ? "gru" : "rnn";
  step.work.multiplies = steps * batch * units * units * gates;
  step.scratch_bytes = 3 * batch * stride * int64_t{sizeof(float)};
  step.kernel = make_kernel([=, &node, &rule, &kernels = context.kernels, &places = context.placed.places,
                             weights = packed_weights(context, *context.node(node.inputs[1]).as<Known>()->constant,
                                                      gates)](const Frame& frame) {
    auto* state = reinterpret_cast<float*>(frame.scratch);
    const Matrix c{state + 2 * batch * stride, stride, 1};
    const Place& last_input = places[node.inputs.back()];
    call(kernels.copy, matrix_of(frame, places[node.inputs[2]]), {state, stride, 1}, batch, units);
    if (rule.cell == Cell::lstm) call(kernels.copy, matrix_of(frame, last_input), c, batch, units);
    const RecurrentArgs all{gates,
                            units,
                            rule.limit,
                            matrix_of(frame, places[node.inputs[0]]),
                            matrix_of(frame, places[id]),
                            reinterpret_cast<const float*>(weights.get()),
                            floats_at(frame, last_input),
                            state,
                            batch};
    const int64_t at_once = by_units && tasks > 1 ? 1 : steps;
    for (int64_t first = 0; first < steps; first += at_once) {
      parallel_for(static_cast<int>(tasks), tasks, [&](int64_t task, int /*thread*/) {
        RecurrentArgs args = all;
        args.first_step = first;
        args.last_step = first + at_once;
        const Range rows = by_units ? Range{0, batch} : part_of({0, batch}, task, tasks);
        const Range own = by_units ? part_of({0, vectors}, task, tasks) : Range{0, vectors};
        std::tie(args.first_row, args.last_row, args.first_vector, args.last_vector) =
            std::tie(rows.begin, rows.end, own.begin, own.end);
        call(kernels.recur, args);
      });
    }
    if (rule.cell != Cell::lstm) return;
    call(kernels.copy, c, {all.output.data + steps * all.output.row_stride, all.output.column_stride, 1}, batch, units);
  });
  return context.shortened(std::move(step), step_cycles * static_cast<double>(steps), tasks);
}

}  // namespace tercel::cpu

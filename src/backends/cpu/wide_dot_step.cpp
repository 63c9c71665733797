#include <algorithm>

#include "backends/cpu/steps.hpp"
#include "backends/cpu/thread_pool.hpp"
#include "base/arithmetic.hpp"

namespace tercel::cpu {

// Tasks share out the columns, and take them past a block of rows that stays in the cache.
Step make_wide_dot_step(const Context& context, NodeId id) {
  constexpr int64_t granule = 12;  // whole tiles
  const Node& node = context.node(id);
  const Dims& weights = context.node(node.inputs[1]).shape;
  const int64_t matrices = weights[0];
  const int64_t columns = weights[1];
  const int64_t depth = weights[4];
  const int64_t rows = node.shape.count() / matrices / columns;
  const int64_t blocks = ceil_div(rows, round_up(context.cache_bytes / 32 / depth + 1, granule));
  Step step = context.step_for(id);
  step.work.multiplies = node.shape.count() * depth;
  const int64_t tasks = context.task_count(static_cast<double>(context.vectors(step.work.multiplies)),
                                           matrices * ceil_div(columns, granule));
  const int64_t parts = ceil_div(tasks, matrices);
  step.kernel = make_kernel([=, &node, &places = context.placed.places, &kernels = context.kernels,
                             threads = tasks > 1 ? context.threads : 1](const Frame& frame) {
    const auto data = [&](NodeId value) { return frame.array(DType::float64, places[value]).origin<double>(); };
    parallel_for(threads, matrices * parts, [&](int64_t task, int /*thread*/) {
      const int64_t matrix = task / parts;
      const Range own = part_of({0, columns}, task % parts, parts, granule);
      for (int64_t index = 0; index < blocks; ++index) {
        const Range block = part_of({matrix * rows, (matrix + 1) * rows}, index, blocks, granule);
        kernels.wide_dot({.left = data(node.inputs[0]) + block.begin * depth,
                          .right = data(node.inputs[1]) + (matrix * columns + own.begin) * depth,
                          .bias = data(node.inputs[2]) + own.begin,
                          .result = data(id) + block.begin * columns + own.begin,
                          .result_stride = columns,
                          .rows = block.size(),
                          .columns = own.size(),
                          .depth = depth});
      }
    });
  });
  return step;
}

}  // namespace tercel::cpu

#include <algorithm>
#include <vector>

#include "graph/ops.hpp"
#include "graph/rewrite.hpp"
#include "passes/passes.hpp"

namespace tercel {
namespace {

constexpr int64_t most_channels = 64;

bool has_separate_phases(const WindowAxis& axis, int64_t inputs, int64_t outputs) {
  return axis.spread > 1 && axis.size == axis.spread && axis.stride == 1 && axis.dilation == 1 &&
         axis.before == axis.size - 1 && outputs == inputs * axis.spread;
}

// How many neighbouring outputs become one pixel.
int64_t folding_of(const Graph& graph, const Node& node) {
  const Dot* dot = node.as<Dot>();
  if (!dot || dot->groups > 1 || !graph[node.inputs[1]].as<Known>() || graph[node.inputs[1]].shape[0] > 1) return 1;
  const WindowAxis& across = dot->window[1];
  const int64_t channels = node.shape[3];
  if (has_separate_phases(across, graph[node.inputs[0]].shape[2], node.shape[2]))
    return channels * across.spread <= most_channels ? across.spread : 1;
  if (across.spread > 1 || across.dilation > 1 || channels > most_channels / 8) return 1;
  // Each output meets zeros under the others' taps, which may add a quarter to the multiplies.
  int64_t count = std::min(most_channels / channels, 1 + across.size / 4 / across.stride);
  while (node.shape[2] % count != 0) --count;
  return count * channels >= most_channels / 4 ? count : 1;
}

Value folded(Rewriter& rewriter, NodeId id) {
  const int64_t count = folding_of(rewriter.source(), rewriter.source()[id]);
  if (count == 1) return rewriter.keep(id);
  Node node = rewriter.translated(id);
  Dot& dot = std::get<Dot>(node.primitive);
  WindowAxis& across = dot.window[1];
  const Value weights = rewriter.input(id, 1);
  std::vector<Value> copies;
  for (int64_t i = 0; i < count; ++i) {
    const auto columns = [&](int64_t outputs) { return Dims{0, 0, 0, outputs * across.stride, 0}; };
    copies.push_back(across.spread > 1 ? slice(weights, 3, count - 1 - i, 1)
                                       : pad(weights, columns(i), columns(count - 1 - i), dot.integer.weight_zero));
  }
  node.inputs[1] = concat(copies, 1).id();
  for (size_t i = 2; i < node.inputs.size(); ++i)
    node.inputs[i] = concat(std::vector(count, rewriter.input(id, i)), 0).id();
  across = across.spread > 1 ? WindowAxis{}
                             : WindowAxis{copies[0].size(3), count * across.stride, 1, across.before, across.after};
  const Dims shape = node.shape;
  node.shape = {shape[0], shape[1], shape[2] / count, shape[3] * count};
  return reshape(rewriter.builder().add(std::move(node)), shape);
}

}  // namespace

Graph fold_pixels(Graph graph, ConstantPool& constants) {
  if (!graph.any_node([&](const Node& node) { return folding_of(graph, node) > 1; })) return graph;
  return sink_views(rewrite(graph, constants, folded), constants);
}

}  // namespace tercel

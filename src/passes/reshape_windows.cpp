#include <algorithm>
#include <utility>

#include "base/arithmetic.hpp"
#include "graph/ops.hpp"
#include "graph/rewrite.hpp"
#include "passes/passes.hpp"

namespace tercel {
namespace {

// The first and the last tap that some output finds inside the image.
std::pair<int64_t, int64_t> live_taps(const WindowAxis& axis, int64_t inputs, int64_t outputs) {
  const int64_t first = std::max<int64_t>(ceil_div(axis.before - (outputs - 1) * axis.stride, axis.dilation), 0);
  const int64_t last = std::min(floor_div(axis.before + (inputs - 1) * axis.spread, axis.dilation), axis.size - 1);
  return first <= last ? std::pair(first, last) : std::pair(int64_t{0}, axis.size - 1);
}

bool has_dead_taps(const Graph& graph, const Node& node, int axis) {
  const WindowAxis& window = node.as<Dot>()->window[axis];
  const auto [first, last] = live_taps(window, graph[node.inputs[0]].shape[axis + 1], node.shape[axis + 1]);
  return last - first + 1 < window.size && graph[node.inputs[1]].as<Known>();
}

// Short lines gain nothing, and would lose their rows of taps that lie side by side.
bool is_long_line(const Graph& graph, const Node& node) {
  constexpr int64_t least_pixels = 32;
  return node.shape[1] == 1 && node.shape[2] >= least_pixels && node.as<Dot>()->window[0] == WindowAxis{} &&
         graph[node.inputs[0]].shape[3] >= least_pixels;
}

bool needs_reshaping(const Graph& graph, const Node& node) {
  return node.as<Dot>() &&
         (has_dead_taps(graph, node, 0) || has_dead_taps(graph, node, 1) || is_long_line(graph, node));
}

Value reshaped(Rewriter& rewriter, NodeId id) {
  const Graph& graph = rewriter.source();
  if (!needs_reshaping(graph, graph[id])) return rewriter.keep(id);
  Node node = rewriter.translated(id);
  Window& window = std::get<Dot>(node.primitive).window;
  Value image = rewriter.input(id, 0);
  Value weights = rewriter.input(id, 1);
  for (int axis = 0; axis < 2; ++axis) {
    if (!has_dead_taps(graph, graph[id], axis)) continue;
    WindowAxis& along = window[axis];
    const auto [first, last] = live_taps(along, image.size(axis + 1), node.shape[axis + 1]);
    along.before -= first * along.dilation;
    along.after -= (along.size - 1 - last) * along.dilation;
    along.size = last - first + 1;
    weights = slice(weights, axis + 2, first, along.size);
  }
  const Dims shape = node.shape;
  if (is_long_line(graph, graph[id])) {
    std::swap(window[0], window[1]);
    std::swap(node.shape[1], node.shape[2]);
    image = transpose(image, {0, 2, 1, 3});
    weights = transpose(weights, {0, 1, 3, 2, 4});
  }
  node.inputs[0] = image.id();
  node.inputs[1] = weights.id();
  return reshape(rewriter.builder().add(std::move(node)), shape);
}

}  // namespace

Graph reshape_windows(Graph graph, ConstantPool& constants) {
  if (!graph.any_node([&](const Node& node) { return needs_reshaping(graph, node); })) return graph;
  return rewrite(graph, constants, reshaped);
}

}  // namespace tercel

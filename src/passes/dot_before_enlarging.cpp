#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "graph/ops.hpp"
#include "graph/rewrite.hpp"
#include "passes/passes.hpp"

namespace tercel {
namespace {

int64_t pixels(const Dims& image) { return image[1] * image[2]; }

// Whether it keeps a constant image as it is, and so a bias.
bool interpolates(const Resampling& resampling) {
  for (auto tap = resampling.weights.begin(); resampling.taps > 1 && tap != resampling.weights.end();
       tap += resampling.taps) {
    if (std::abs(std::accumulate(tap, tap + resampling.taps, 0.0) - 1) > 1e-6) return false;
  }
  return true;
}

bool repeats_one_pixel(const Node& node) {
  const View* view = node.as<View>();
  return view && view->layout.strides[1] == 0 && view->layout.strides[2] == 0 && pixels(node.shape) > 1;
}

// Whether resizing the Dot's result instead costs less than the multiplies that this saves.
bool pays_to_delay(const Graph& graph, const Node& node, const Node& dot) {
  const Resize* resize = node.as<Resize>();
  return resize && graph[node.inputs[0]].type == DType::float32 &&
         pixels(node.shape) >= 2 * pixels(graph[node.inputs[0]].shape) && dot.shape[3] <= 2 * node.shape[3] &&
         interpolates(resize->rows) && interpolates(resize->columns);
}

// The node that the Dot reads, or the first or last piece of it, if that is enlarged. Otherwise -1.
NodeId enlarged_input(const Graph& graph, const Node& dot) {
  if (!dot.as<Dot>() || *dot.as<Dot>() != Dot{} || dot.type != DType::float32 || graph[dot.inputs[1]].shape[0] != 1)
    return -1;
  const Node& input = graph[dot.inputs[0]];
  if (input.type != DType::float32) return -1;
  if (pays_to_delay(graph, input, dot)) return dot.inputs[0];
  if (!input.as<Concat>() || input.as<Concat>()->axis != 3 || input.inputs.size() < 2) return -1;
  for (const NodeId piece : {input.inputs.front(), input.inputs.back()}) {
    if (repeats_one_pixel(graph[piece]) || pays_to_delay(graph, graph[piece], dot)) return piece;
  }
  return -1;
}

// The product of `piece` with the weights for its channels, which begin at `first`.
Value partial_dot(Value weights, Value piece, int64_t first, Value bias) {
  const Value own = slice(weights, 4, first, piece.size(3));
  return convolve(piece, reshape(own, own.shape().slice(1, 5)), bias, Window{});
}

Value dot_first(Value weights, Value enlarged, int64_t first, Value bias) {
  const Resize* rule = enlarged.node().as<Resize>();
  return rule ? resize(partial_dot(weights, enlarged.input(0), first, bias), rule->rows, rule->columns)
              : partial_dot(weights, slice(slice(enlarged, 1, 0, 1), 2, 0, 1), first, bias);
}

Value reordered(Rewriter& rewriter, NodeId id) {
  const Graph& graph = rewriter.source();
  const NodeId enlarged = enlarged_input(graph, graph[id]);
  if (enlarged < 0 || rewriter.uses(graph[id].inputs[0]) != 1) return rewriter.keep(id);
  const Value weights = rewriter.input(id, 1);
  const Value bias = rewriter.input(id, 2);
  if (enlarged == graph[id].inputs[0]) return dot_first(weights, rewriter[enlarged], 0, bias);

  const std::vector<NodeId>& pieces = graph[graph[id].inputs[0]].inputs;
  const bool is_first = enlarged == pieces.front();
  std::vector<Value> others;
  for (size_t i = 1; i < pieces.size(); ++i) others.push_back(rewriter[pieces[is_first ? i : i - 1]]);
  const Value rest = concat(others, 3);
  const Value shift = dot_first(weights, rewriter[enlarged], is_first ? 0 : rest.size(3), {});
  return partial_dot(weights, rest, is_first ? graph[enlarged].shape[3] : 0, bias) + shift;
}

}  // namespace

Graph dot_before_enlarging(Graph graph, ConstantPool& constants) {
  if (!graph.any_node([&](const Node& node) { return enlarged_input(graph, node) >= 0; })) return graph;
  return rewrite(graph, constants, reordered);
}

}  // namespace tercel

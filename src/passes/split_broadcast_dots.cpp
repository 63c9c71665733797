#include <array>
#include <vector>

#include "graph/ops.hpp"
#include "graph/rewrite.hpp"
#include "passes/passes.hpp"

namespace tercel {
namespace {

bool repeats_one_pixel(Value x) {
  const View* view = x.node().as<View>();
  return view && view->layout.strides[1] == 0 && view->layout.strides[2] == 0 && x.size(1) * x.size(2) > 1;
}

// The product of `piece` with the weights for its channels, which begin at `first`.
Value partial_dot(const Node& dot, Value piece, int64_t first, Value bias) {
  Builder& builder = piece.builder();
  const Value weights = slice({builder, dot.inputs[1]}, 4, first, piece.size(3));
  return convolve(piece, reshape(weights, weights.shape().slice(1, 5)), bias, Window{});
}

Value split(Rewriter& rewriter, NodeId id) {
  const Node& source = rewriter.source()[id];
  if (!source.as<Dot>() || *source.as<Dot>() != Dot{} || rewriter.input(id, 1).size(0) != 1) return rewriter.keep(id);
  const Value joined = rewriter.input(id, 0);
  const Concat* join = joined.node().as<Concat>();
  if (!join || joined.type() != DType::float32 || join->axis != 3 || rewriter.uses(source.inputs[0]) != 1)
    return rewriter.keep(id);

  std::vector<Value> others;
  for (const NodeId piece : joined.node().inputs) others.emplace_back(rewriter.builder(), piece);
  const bool is_first = repeats_one_pixel(others.front());
  if (!is_first && !repeats_one_pixel(others.back())) return rewriter.keep(id);
  const Value repeated = is_first ? others.front() : others.back();
  others.erase(is_first ? others.begin() : others.end() - 1);
  const Value rest = concat(others, 3);
  const Node dot = rewriter.translated(id);
  const Value pixel = slice(slice(repeated, 1, 0, 1), 2, 0, 1);
  const Value shift = partial_dot(dot, pixel, is_first ? 0 : rest.size(3), {});
  return partial_dot(dot, rest, is_first ? pixel.size(3) : 0, rewriter.input(id, 2)) + shift;
}

}  // namespace

Graph split_broadcast_dots(Graph graph, ConstantPool& constants) {
  if (!graph.any_node([&](const Node& node) {
        return node.as<Dot>() && *node.as<Dot>() == Dot{} && graph[node.inputs[0]].as<Concat>();
      }))
    return graph;
  return rewrite(graph, constants, split);
}

}  // namespace tercel

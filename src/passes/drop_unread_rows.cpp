// A value's rows lie along its first axis of a size above 1, so any range of them is a range of its memory.
#include <algorithm>
#include <limits>

#include "graph/ops.hpp"
#include "graph/rewrite.hpp"
#include "passes/passes.hpp"

namespace tercel {
namespace {

struct Rows {
  int64_t first = std::numeric_limits<int64_t>::max();
  int64_t last = -1;

  int64_t count() const { return last - first + 1; }
};

// The rank if there is no such axis.
int row_axis(const Dims& shape) {
  return static_cast<int>(std::ranges::find_if(shape, [](int64_t size) { return size != 1; }) - shape.begin());
}
int64_t row_count(const Dims& shape) { return row_axis(shape) < shape.rank() ? shape[row_axis(shape)] : 1; }
int64_t row_size(const Dims& shape) { return shape.count() / row_count(shape); }

// Whether each of its rows can be computed alone.
bool has_separate_rows(const Graph& graph, const Node& node) {
  const int axis = row_axis(node.shape);
  if (const Dot* dot = node.as<Dot>())
    return dot->window == Window{} && axis < 3 && graph[node.inputs[1]].shape[0] == 1;
  if (node.as<Attention>()) return axis == 1;
  return node.as<View>() || node.as<Map>() || (node.as<Normalize>() && axis + 1 < node.shape.rank());
}

// The axis along which the input follows the rows of such a node, or -1 if each row reads all of it.
int following_axis(const Graph& graph, const Node& node, size_t operand) {
  const int axis = node.as<Attention>() && operand == 3 ? 2
                   : operand == 0 || node.as<Map>()     ? row_axis(node.shape)
                                                        : -1;
  return axis >= 0 && graph[node.inputs[operand]].shape[axis] > 1 ? axis : -1;
}

Strided rows_of(Strided layout, Rows rows) {
  const int axis = row_axis(layout.shape);
  layout.offset += rows.first * layout.strides[axis];
  layout.shape[axis] = rows.count();
  return layout;
}

bool is_partial(const Node& node, Rows rows) { return rows.last >= 0 && rows.count() < row_count(node.shape); }

// What `rows` of the node read of one input.
Rows rows_read(const Graph& graph, const Node& node, Rows rows, size_t operand) {
  const Dims& shape = graph[node.inputs[operand]].shape;
  const View* view = node.as<View>();
  if (!view || shape.count() == 0) {
    const bool follows = is_partial(node, rows) && following_axis(graph, node, operand) == row_axis(shape);
    return follows ? rows : Rows{0, row_count(shape) - 1};
  }
  const Strided layout = is_partial(node, rows) ? rows_of(view->layout, rows) : view->layout;
  Rows reach{layout.offset, layout.offset};
  for (int axis = 0; axis < layout.rank(); ++axis)
    (layout.strides[axis] < 0 ? reach.first : reach.last) += (layout.shape[axis] - 1) * layout.strides[axis];
  return {reach.first / row_size(shape), reach.last / row_size(shape)};
}

// The rows of each node that are to be computed, or nothing if that would save no work.
std::vector<Rows> wanted_rows(const Graph& graph) {
  std::vector<Rows> wanted(graph.size());
  const auto all_of = [&](NodeId id) { return Rows{0, row_count(graph[id].shape) - 1}; };
  for (const NodeId id : graph.outputs) wanted[id] = all_of(id);
  bool saves = false;
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (wanted[id].last < 0) continue;
    const Node& node = graph[id];
    if (!has_separate_rows(graph, node)) wanted[id] = all_of(id);
    saves = saves || (node.as<Dot>() && is_partial(node, wanted[id]));
    for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
      const Rows read = rows_read(graph, node, wanted[id], operand);
      Rows& rows = wanted[node.inputs[operand]];
      rows = {std::min(rows.first, read.first), std::max(rows.last, read.last)};
    }
  }
  return saves ? wanted : std::vector<Rows>();
}

}  // namespace

Graph drop_unread_rows(Graph graph, ConstantPool& constants) {
  const auto is_slice = [&](const Node& node) {
    return node.as<View>() && node.shape.count() < graph[node.inputs[0]].shape.count();
  };
  const std::vector<Rows> wanted = graph.any_node(is_slice) ? wanted_rows(graph) : std::vector<Rows>();
  if (wanted.empty()) return graph;
  return rewrite(graph, constants, [&](Rewriter& rewriter, NodeId id) {
    const Node& source = graph[id];
    const Rows rows = wanted[id];
    if (const View* view = source.as<View>()) {
      Strided layout = is_partial(source, rows) ? rows_of(view->layout, rows) : view->layout;
      layout.offset -= wanted[source.inputs[0]].first * row_size(graph[source.inputs[0]].shape);
      return rewriter.builder().view(rewriter.input(id, 0), layout);
    }
    if (!is_partial(source, rows)) return rewriter.keep(id);
    Node node = rewriter.translated(id);
    node.shape[row_axis(node.shape)] = rows.count();
    for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
      const int axis = following_axis(graph, source, operand);
      if (axis < 0) continue;
      const int64_t first = rows.first - wanted[source.inputs[operand]].first;
      node.inputs[operand] = slice(rewriter.input(id, operand), axis, first, rows.count()).id();
    }
    if (auto* attention = std::get_if<Attention>(&node.primitive))
      attention->horizon = std::min(attention->horizon + rows.first, Attention().horizon);
    return rewriter.builder().add(std::move(node));
  });
}

}  // namespace tercel

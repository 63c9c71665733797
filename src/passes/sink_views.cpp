#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <optional>

#include "graph/ops.hpp"
#include "graph/rewrite.hpp"
#include "passes/passes.hpp"

namespace tercel {
namespace {

// The largest input that is computed and not broadcast, whose order in memory the node should follow.
Value leading_input(Builder& builder, const Node& node) {
  Value leader;
  for (const NodeId id : node.inputs) {
    const Value x(builder, id);
    const View* view = x.node().as<View>();
    if (x.is_constant() || x.rank() != node.shape.rank() || (view && view->layout.repeats())) continue;
    // Of two views, the later one's producer is the one that can take the node in.
    const auto rank = [](Value y) { return std::pair(y.count(), y.node().as<View>() ? y.input(0).id() : -1); };
    if (!leader || rank(x) >= rank(leader)) leader = x;
  }
  return leader;
}

// The axes from slowest to fastest, if that is not their order already. Axes of size 1 go first.
std::optional<Dims> memory_order(const Strided& layout) {
  Dims order = Dims::filled(layout.rank(), 0);
  std::iota(order.begin(), order.end(), 0);
  const auto key = [&](int64_t axis) {
    return std::pair(layout.shape[axis] == 1 ? std::numeric_limits<int64_t>::min() : -std::abs(layout.strides[axis]),
                     axis);
  };
  std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return key(a) < key(b); });
  int64_t* sized = std::find_if(order.begin(), order.end(), [&](int64_t axis) { return layout.shape[axis] > 1; });
  return std::is_sorted(sized, order.end()) ? std::nullopt : std::optional(order);
}

// A Map's operand `x` for when the Map's `shape` is changed to `target`, if that takes no copy.
Value reshaped_operand(Value x, const Dims& shape, const Dims& target) {
  Strided repeated = Strided::dense(x.shape());
  for (int axis = 0; axis < shape.rank(); ++axis) repeated.strides[axis] *= x.shape()[axis] > 1 ? 1 : 0;
  repeated.shape = shape;
  auto layout = compose(Strided::dense(target), repeated);
  if (!layout) return {};
  for (int axis = 0; axis < target.rank(); ++axis) {
    if (layout->strides[axis] == 0) layout->shape[axis] = 1;
  }
  const View* view = x.node().as<View>();
  return view && !compose(*layout, view->layout) ? Value() : x.builder().view(x, *layout);
}

// A Map of a reshaped value takes the shape of the original, where it can fuse with its producer.
Value add_map(Builder& builder, const Node& node) {
  const Value leader = leading_input(builder, node);
  const View* view = leader ? leader.node().as<View>() : nullptr;
  if (!view || !view->layout.is_dense() || leader.count() != leader.input(0).count() || leader.shape() != node.shape) {
    return builder.add(node);
  }
  Node moved = node;
  moved.shape = leader.input(0).shape();
  for (NodeId& id : moved.inputs) {
    const Value operand = reshaped_operand({builder, id}, node.shape, moved.shape);
    if (!operand) return builder.add(node);
    id = operand.id();
  }
  return reshape(builder.add(std::move(moved)), node.shape);
}

// What `node` gives, transposed by `order`, computed from its inputs transposed likewise.
Value add_transposed(Builder& builder, Node node, const Dims& order) {
  const Dims new_axis = inverse(order);
  for (NodeId& id : node.inputs) {
    if (const Value x(builder, id); x.rank() == order.rank()) id = transpose(x, order).id();
  }
  node.shape = permuted(node.shape, order);
  if (const Reduce* reduction = node.as<Reduce>()) {
    return reduce({builder, node.inputs[0]}, reduction->kind, new_axis.slice(reduction->first, reduction->last));
  }
  std::visit(
      [&](auto& primitive) {
        if constexpr (requires { primitive.axis; }) primitive.axis = static_cast<int>(new_axis[primitive.axis]);
        if constexpr (requires { primitive.before; }) primitive.before = permuted(primitive.before, order);
      },
      node.primitive);
  return node.as<Map>() ? add_map(builder, node) : builder.add(std::move(node));
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): all passes have one type
Graph sink_views(Graph graph, ConstantPool& constants) {
  return rewrite(graph, constants, [](Rewriter& rewriter, NodeId id) {
    Builder& builder = rewriter.builder();
    Node node = rewriter.translated(id);
    // Whoever views the input again gets a new copy if it still needs one.
    if (node.as<Copy>()) return rewriter.input(id, 0);
    const bool takes_any_order = node.as<Map>() || node.as<Concat>() || node.as<Pad>() || node.as<Reduce>() ||
                                 node.as<Softmax>() || node.as<ArgExtreme>();
    const Value leader = takes_any_order ? leading_input(builder, node) : Value();
    const View* view = leader ? leader.node().as<View>() : nullptr;
    if (const auto order = view ? memory_order(view->layout) : std::nullopt) {
      return transpose(add_transposed(builder, std::move(node), *order), inverse(*order));
    }
    return node.as<Map>() ? add_map(builder, node) : builder.add(std::move(node));
  });
}

}  // namespace tercel

// First everything that might need a copy gets one. Then each copy is dropped whose source can lie in the copy's place.
#include "plan/placement.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "graph/rewrite.hpp"

namespace tercel {
namespace {

// The oracle does concatenate, so that it can catch a wrong placement.
bool is_free_concat(const Node& node, const Backend& backend) { return node.as<Concat>() && backend.optimises(); }

Graph with_copies(const Graph& graph, ConstantPool& constants, const Backend& backend) {
  Rewriter copier(graph, constants);
  Builder& builder = copier.builder();
  std::map<NodeId, Value> dense_copies;  // of views, for all their readers
  std::vector<Value> outputs = copier.apply([&](Rewriter& rewriter, NodeId id) {
    Node node = rewriter.translated(id);
    for (int operand = 0; !node.as<Copy>() && operand < std::ssize(node.inputs); ++operand) {
      const Value x(builder, node.inputs[operand]);
      const View* view = x.node().as<View>();
      if (is_free_concat(node, backend)) {
        node.inputs[operand] = builder.copy(x).id();
      } else if (view && !backend.accepts(builder.graph(), node, operand, view->layout)) {
        Value& copy = dense_copies[x.id()];
        if (!copy) copy = builder.copy(x);
        node.inputs[operand] = copy.id();
      }
    }
    return builder.add(std::move(node));
  });
  for (Value& output : outputs) output = builder.copy(output);
  return builder.finish(outputs);
}

class Placer {
 public:
  Placer(PlacedGraph& placed, const Backend& backend)
      : placed_(placed), graph_(placed.graph), backend_(backend), readers_(graph_.size()), settled_(graph_.size()) {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      placed.places.push_back({id, Strided::dense(graph_[id].shape)});
      for (int operand = 0; placed.uses[id] > 0 && operand < std::ssize(graph_[id].inputs); ++operand) {
        readers_[graph_[id].inputs[operand]].emplace_back(id, operand);
      }
    }
  }

  void run() {
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      const Node& node = graph_[id];
      if (placed_.uses[id] == 0 || node.as<Input>() || node.as<Known>() || node.as<View>()) continue;
      if (is_free_concat(node, backend_)) {
        place_pieces(id);
      } else if (node.shape.count() > 0 && !(node.as<Copy>() && drop_copy(id))) {
        placed_.work.push_back(id);
      }
    }
    std::reverse(placed_.work.begin(), placed_.work.end());
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const View* view = placed_.uses[id] > 0 ? graph_[id].as<View>() : nullptr;
      if (!view) continue;
      const Place& base = placed_.places[graph_[id].inputs[0]];
      // `may_lie_at` saw to it that they compose.
      placed_.places[id] = {base.block, compose(view->layout, base.layout).value_or(Strided{})};
    }
  }

 private:
  void place_pieces(NodeId concat) {
    const int axis = graph_[concat].as<Concat>()->axis;
    Place place = placed_.places[concat];
    for (const NodeId piece : graph_[concat].inputs) {
      place.layout.shape = graph_[piece].shape;
      placed_.places[piece] = place;
      place.layout.offset += place.layout.shape[axis] * place.layout.strides[axis];
    }
  }

  bool readers_accept(NodeId id, const Strided& layout) const {
    return std::all_of(readers_[id].begin(), readers_[id].end(), [&](const auto& reading) {
      const Node& reader = graph_[reading.first];
      if (const View* view = reader.template as<View>()) {
        const auto viewed = compose(view->layout, layout);
        return viewed && readers_accept(reading.first, *viewed);
      }
      return reader.template as<Copy>() || backend_.accepts(graph_, reader, reading.second, layout);
    });
  }

  bool may_lie_at(NodeId id, const Strided& layout) const {
    const Node& node = graph_[id];
    if (settled_[id] || node.as<Input>() || node.as<Known>()) return false;
    const bool can_write =
        node.as<Copy>() || is_free_concat(node, backend_) || backend_.accepts(graph_, node, Backend::result, layout);
    return can_write && readers_accept(id, layout);
  }

  bool drop_copy(NodeId copy) {
    NodeId source = graph_[copy].inputs[0];
    if (const View* view = graph_[source].as<View>()) {
      source = graph_[source].inputs[0];
      if (!view->layout.is_dense() || graph_[source].shape.count() != graph_[copy].shape.count()) return false;
    }
    const Place& target = placed_.places[copy];
    const auto layout = compose(Strided::dense(graph_[source].shape), target.layout);
    if (!layout || !may_lie_at(source, *layout)) return false;
    placed_.places[source] = {target.block, *layout};
    settled_[source] = true;
    return true;
  }

  PlacedGraph& placed_;
  const Graph& graph_;
  const Backend& backend_;
  // The reader, and which of its inputs it is.
  std::vector<std::vector<std::pair<NodeId, int>>> readers_;
  std::vector<bool> settled_;
};

}  // namespace

PlacedGraph place_values(const Graph& graph, ConstantPool& constants, const Backend& backend) {
  PlacedGraph placed{with_copies(graph, constants, backend)};
  placed.uses = placed.graph.use_counts();
  Placer(placed, backend).run();
  return placed;
}

}  // namespace tercel

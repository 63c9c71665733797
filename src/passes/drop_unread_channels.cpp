#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "base/arithmetic.hpp"
#include "graph/constant.hpp"
#include "graph/ops.hpp"
#include "graph/rewrite.hpp"
#include "passes/passes.hpp"
#include "tensor/element.hpp"

namespace tercel {
namespace {

// Channels are kept in whole vectors.
constexpr int64_t granule = 16;

// Whether it is an integer window whose channels can be picked from its constants.
bool is_separable(const Graph& graph, const Node& node) {
  if (!node.integer_sum() || is_float(graph[node.inputs[0]].type) || node.inputs.size() > node.own_inputs() ||
      (node.as<Dot>() && node.as<Dot>()->groups > 1))
    return false;
  return std::all_of(node.inputs.begin() + 1, node.inputs.end(), [&](NodeId id) { return graph[id].as<Known>(); });
}

// For each channel of the Dot's image, whether any weight for it is not zero. That usually shows in the first outputs.
Constant::Elements read_flags(const Graph& graph, const Node& dot) {
  const Constant& weights = *graph[dot.inputs[1]].as<Known>()->constant;
  const int32_t zero = dot.integer_sum()->weight_zero;
  return weights.packed({std::numeric_limits<int64_t>::min(), zero}, [&] {
    const auto [base, layout] = weights.as_view();
    const Constant::Elements elements = base->unaligned_elements();
    const Dims& shape = layout.shape;
    const auto flags = allocate_bytes(shape[4]);
    std::fill_n(flags.get(), shape[4], std::byte{});
    for (int64_t line = 0, unread = shape[4]; unread > 0 && line < shape.slice(0, 4).count(); ++line) {
      const int64_t filter = line / shape[3] / shape[2];
      const int64_t first =
          layout.position({filter / shape[1], filter % shape[1], line / shape[3] % shape[2], line % shape[3], 0});
      for (int64_t c = 0; c < shape[4]; ++c) {
        if (elements.get()[first + c * layout.strides[4]] == static_cast<std::byte>(zero)) continue;
        if (std::exchange(flags.get()[c], std::byte{1}) == std::byte{}) --unread;
      }
    }
    return flags;
  });
}

// The channels that the Dot reads, and as many others as fill the last vector.
std::vector<int64_t> kept_channels(const Graph& graph, const Node& dot) {
  const Constant::Elements read = read_flags(graph, dot);
  const int64_t channels = graph[dot.inputs[0]].shape[3];
  const int64_t count = std::count(read.get(), read.get() + channels, std::byte{1});
  int64_t spare = round_up(std::max<int64_t>(count, 1), granule) - count;
  std::vector<int64_t> kept;
  for (int64_t c = 0; c < channels; ++c) {
    if (read.get()[c] == std::byte{1} || spare-- > 0) kept.push_back(c);
  }
  return kept;
}

// What is kept of each node that loses channels.
std::map<NodeId, std::vector<int64_t>> narrowed_nodes(const Graph& graph) {
  std::map<NodeId, std::vector<int64_t>> narrowed;
  std::vector<int> uses;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!graph[id].as<Dot>() || !is_separable(graph, graph[id])) continue;
    if (uses.empty()) uses = graph.use_counts();
    const auto is_channelwise = [&](const Node& node) {
      return node.as<Lookup>() || (node.as<Depthwise>() && is_separable(graph, node));
    };
    std::vector path{graph[id].inputs[0]};
    while (is_channelwise(graph[path.back()])) path.push_back(graph[path.back()].inputs[0]);
    if (uses[id] == 0 || !is_separable(graph, graph[path.back()]) ||
        std::ranges::any_of(path, [&](NodeId link) { return uses[link] > 1; }))
      continue;
    const std::vector<int64_t> kept = kept_channels(graph, graph[id]);
    if (std::ssize(kept) == graph[path[0]].shape[3]) continue;
    for (const NodeId link : path) narrowed[link] = kept;
  }
  return narrowed;
}

}  // namespace

Graph drop_unread_channels(Graph graph, ConstantPool& constants) {
  const auto narrowed = narrowed_nodes(graph);
  if (narrowed.empty()) return graph;
  return rewrite(graph, constants, [&](Rewriter& rewriter, NodeId id) {
    Builder& builder = rewriter.builder();
    Node node = rewriter.translated(id);
    const auto pick = [&](NodeId& input, NodeId owner, int axis) {
      const std::vector<int64_t>& kept = narrowed.at(owner);
      input = gather({builder, input}, builder.integers(kept, {std::ssize(kept)}), axis).id();
    };
    if (narrowed.contains(id)) {
      node.shape[3] = std::ssize(narrowed.at(id));
      for (size_t i = 1; !node.as<Lookup>() && i < node.inputs.size(); ++i)
        pick(node.inputs[i], id, i == 1 && node.as<Dot>() ? 1 : -1);
    }
    if (node.as<Dot>() && narrowed.contains(graph[id].inputs[0])) pick(node.inputs[1], graph[id].inputs[0], -1);
    return builder.add(std::move(node));
  });
}

}  // namespace tercel

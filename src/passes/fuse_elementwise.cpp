#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "graph/rewrite.hpp"
#include "passes/passes.hpp"

namespace tercel {
namespace {

constexpr NodeId none = -1;

// Maps that become one node, with at most one window before them. Only the last member has readers outside.
struct Group {
  NodeId window = none;
  size_t length = 0;
  bool is_all_float32 = true;
  // Whether it only clamps and quantizes one value, with numbers.
  bool only_quantizes = true;
};

bool is_all_float32(const Node& node) {
  return std::ranges::all_of(node.expression, [](const Instruction& step) { return step.type == DType::float32; });
}

bool has_number_on_right(const Node& map) { return map.expression.size() == 3 && map.expression[1].op == Op::literal; }
bool quantizes(const Node& map) { return map.expression.back().op == Op::quantize && has_number_on_right(map); }

bool clamps(const Node& map) {
  const Op op = map.expression.back().op;
  return (op == Op::min || op == Op::max) && has_number_on_right(map) && std::isfinite(map.expression[1].value);
}

// A node joins a group if all its readers are in that group, so nothing is computed twice.
class Grouping {
 public:
  explicit Grouping(const Graph& graph) : last_member_(graph.size(), none), groups_(graph.size()) {
    for (const NodeId id : graph.outputs) last_member_[id] = id;
    for (NodeId id = graph.size() - 1; id >= 0; --id) {
      NodeId& last = last_member_[id];
      if (last == none) continue;  // dead
      const Node& node = graph[id];
      if (last != id && !may_join(node, graph[last], groups_[last])) last = id;
      groups_[last].length += node.expression.size();
      groups_[last].is_all_float32 &= is_all_float32(node);
      groups_[last].only_quantizes &= !node.as<Map>() || (last == id ? quantizes(node) : clamps(node));
      if (last != id && !node.as<Map>()) groups_[last].window = id;
      for (const NodeId input : node.inputs) {
        NodeId& wish = last_member_[input];
        wish = node.as<Map>() && (wish == none || wish == last) ? last : input;
      }
    }
  }

  NodeId last_member(NodeId id) const { return last_member_[id]; }
  size_t length(NodeId last) const { return groups_[last].length; }
  NodeId window(NodeId last) const { return groups_[last].window; }

 private:
  static bool may_join(const Node& node, const Node& last, const Group& group) {
    // Quantized values are small, so little is gained by fusing past one.
    if (node.shape != last.shape || (node.as<Map>() && node.expression.back().op == Op::quantize)) return false;
    if (node.as<Map>()) {
      // Integer work stays apart from work that can run in vectors.
      return group.length + node.expression.size() <= longest_expression &&
             fits_float32(node.expression) == fits_float32(last.expression) &&
             (group.window == none || is_all_float32(node));
    }
    const bool is_window = node.as<Dot>() || node.as<Depthwise>() || node.as<Pool>() || node.as<Resize>();
    const bool is_scaled = node.integer_sum() && node.integer_sum()->is_scaled;
    return is_window && node.type == DType::float32 && group.window == none &&
           (group.is_all_float32 || (is_scaled && group.only_quantizes));
  }

  std::vector<NodeId> last_member_;
  std::vector<Group> groups_;
};

// Writes out one group's node.
class Fuser {
 public:
  Fuser(Rewriter& rewriter, const Grouping& grouping, NodeId last)
      : rewriter_(rewriter),
        grouping_(grouping),
        last_(last),
        node_(rewriter.translated(grouping.window(last) == none ? last : grouping.window(last))) {
    node_.expression.clear();
    node_.expression.reserve(grouping.length(last));
    done_.reserve(grouping.length(last));
    node_.type = rewriter.source()[last].type;
    if (node_.as<Map>()) node_.inputs.clear();
    value_of(last);
  }

  Node take() { return std::move(node_); }

 private:
  int append(const Instruction& instruction) {
    node_.expression.push_back(instruction);
    return static_cast<int>(node_.expression.size()) - 1;
  }

  int inline_map(const Node& map) {
    std::vector<int> renamed;
    renamed.reserve(map.expression.size());
    for (Instruction instruction : map.expression) {
      for (int i = 0; i < operand_count(instruction.op); ++i)
        instruction.arguments[i] = renamed[instruction.arguments[i]];
      renamed.push_back(instruction.op == Op::input ? value_of(map.inputs[instruction.arguments[0]])
                                                    : append(instruction));
    }
    return renamed.back();
  }

  // The instruction that gives source node `id`.
  int value_of(NodeId id) {
    const auto found = std::find_if(done_.begin(), done_.end(), [&](const auto& entry) { return entry.first == id; });
    if (found != done_.end()) return found->second;
    const Node& node = rewriter_.source()[id];
    int index = 0;
    if (grouping_.last_member(id) != last_) {
      index = append({Op::input, node.type, {static_cast<int>(node_.inputs.size())}});
      node_.inputs.push_back(rewriter_[id].id());
    } else {
      index = node.as<Map>() ? inline_map(node) : append({Op::result, DType::float32});
    }
    return done_.emplace_back(id, index).second;
  }

  Rewriter& rewriter_;
  const Grouping& grouping_;
  NodeId last_;
  Node node_;
  std::vector<std::pair<NodeId, int>> done_;
};

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): all passes have one type
Graph fuse_elementwise(Graph graph, ConstantPool& constants) {
  const Grouping grouping(graph);
  return rewrite(graph, constants, [&](Rewriter& rewriter, NodeId id) {
    if (grouping.last_member(id) != id) return Value();
    return graph[id].as<Map>() ? rewriter.builder().add(Fuser(rewriter, grouping, id).take()) : rewriter.keep(id);
  });
}

}  // namespace tercel

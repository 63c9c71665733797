#include "passes/patterns.hpp"

#include <cmath>
#include <cstring>
#include <utility>

#include "graph/ops.hpp"
#include "graph/rewrite.hpp"

namespace tercel {
namespace {

Value rebuilt(Rewriter& rewriter, const Term& term) {
  if (!term.has_node()) return rewriter.builder().scalar(*term.number(), DType::float32);
  Strided layout = term.layout();
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.strides[axis] == 0) layout.shape[axis] = 1;
  }
  return rewriter.builder().view(rewriter[term.id()], layout);
}

}  // namespace

Term::Term(const Subject& subject, NodeId id, const Strided& layout) : subject_(&subject), id_(id), layout_(layout) {
  for (;; id_ = node().inputs[0]) {
    readers_ += subject.uses[id_] - 1;
    if (as<Copy>()) continue;
    const View* view = as<View>();
    const auto merged = view ? compose(layout_, view->layout) : std::nullopt;
    if (!merged) break;
    layout_ = *merged;
  }
  for (int axis = 0; axis < layout_.rank(); ++axis) {
    if (layout_.shape[axis] == 1) layout_.strides[axis] = 0;
  }
  if (const Known* known = as<Known>(); known && node().type == DType::float32 && node().shape.count() == 1) {
    float value = 0;
    std::memcpy(&value, known->constant->elements().get(), sizeof value);
    number_ = value;
  }
}

bool Term::is_whole() const {
  return has_node() && layout_.is_dense() && layout_.shape.count() == node().shape.count();
}

Term Term::operand(int index) const {
  const Node& map = node();
  const Instruction& leaf = map.expression[map.expression.back().arguments[index]];
  if (leaf.op != Op::input) return leaf.op == Op::literal ? Term(leaf.value) : Term();
  const NodeId id = map.inputs[leaf.arguments[0]];
  const Dims& shape = subject_->graph[id].shape;
  if (shape == map.shape) return {*subject_, id, layout_};
  Strided repeated = Strided::dense(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) repeated.strides[axis] *= shape[axis] > 1 ? 1 : 0;
  repeated.shape = map.shape;
  const auto layout = compose(layout_, repeated);
  return layout ? Term(*subject_, id, *layout) : Term();
}

Term Term::without_number(Op op, double& found) const {
  if (this->op() != op) return {};
  const Expression& expression = node().expression;
  for (int side = op == Op::add || op == Op::multiply || op == Op::max ? 0 : 1; side < 2; ++side) {
    const Instruction& leaf = expression[expression.back().arguments[side]];
    if (leaf.op != Op::literal) continue;
    found = leaf.value;
    return operand(1 - side);
  }
  return {};
}

Term Term::without_factor(double& factor) const {
  double number = 0;
  const bool divides = op() == Op::divide;
  const Term rest = without_number(divides ? Op::divide : Op::multiply, number);
  const double product = divides ? factor / number : factor * number;
  if (!rest || number <= 0 || !std::isnormal(static_cast<float>(product))) return {};
  factor = product;
  return rest;
}

bool operator==(const Term& a, const Term& b) {
  if (!a.has_node() || !b.has_node() || a.layout_ != b.layout_) return false;
  return a.id_ == b.id_ || (a.as<View>() && b.as<View>() && a.node().inputs == b.node().inputs &&
                            a.as<View>()->layout.coalesced() == b.as<View>()->layout.coalesced());
}

Graph replace_patterns(Graph graph, ConstantPool& constants, std::initializer_list<Pattern> patterns) {
  const Subject subject{graph, graph.use_counts()};
  std::vector<bool> is_needed(graph.size());
  for (const NodeId id : graph.outputs) is_needed[id] = true;
  std::vector<std::pair<NodeId, Replacement>> matches;
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (!is_needed[id]) continue;
    std::optional<Replacement> match;
    for (const Pattern pattern : patterns) {
      if (!match && graph[id].type == DType::float32) match = pattern(subject, id);
    }
    if (!match) {
      for (const NodeId input : graph[id].inputs) is_needed[input] = true;
      continue;
    }
    for (const Term& term : match->operands) {
      if (term.has_node()) is_needed[term.id()] = true;
    }
    matches.emplace_back(id, std::move(*match));
  }
  if (matches.empty()) return graph;

  std::vector<Value> operands;
  return rewrite(graph, constants, [&](Rewriter& rewriter, NodeId id) {
    if (matches.empty() || matches.back().first != id) return is_needed[id] ? rewriter.keep(id) : Value();
    const Replacement match = std::move(matches.back().second);
    matches.pop_back();
    operands.clear();
    for (const Term& term : match.operands) operands.push_back(rebuilt(rewriter, term));
    return reshape(match.build(operands), graph[id].shape);
  });
}

}  // namespace tercel

// The coordinates are those of a piece of the concatenation, and before its axis one more that tells the pieces apart.
#include <algorithm>
#include <array>

#include "graph/ops_rotary.hpp"
#include "passes/patterns.hpp"

namespace tercel {
namespace {

// The concatenation of -a and b, as one view of their common source that leaves the sign out.
Term unsigned_pairs(const Subject& subject, const Term& joined) {
  const Concat* join = joined.as<Concat>();
  if (!join || joined.node().inputs.size() != 2 || !joined.is_whole()) return {};
  const Dims& shape = joined.input_node(0).shape;
  if (shape != joined.input_node(1).shape || shape.rank() == max_rank) return {};
  const Term negated = joined.input(0, Strided::dense(shape));
  if (negated.op() != Op::negate) return {};
  const Term a = negated.operand(0);
  const Term b = joined.input(1, Strided::dense(shape));
  if (!a.has_node() || a.id() != b.id() || a.layout().strides != b.layout().strides) return {};
  Strided layout = a.layout();
  layout.shape.insert(join->axis, 2);
  layout.strides.insert(join->axis, b.layout().offset - layout.offset);
  return {subject, a.id(), layout};
}

// `side` and `factor` say which operand of the sum, and which of that product, is the concatenation.
std::optional<Replacement> match_at(const Subject& subject, const Term& sum, int side, int factor) {
  const Term joined = sum.operand(side).operand(factor);
  const Term pairs = unsigned_pairs(subject, joined);
  if (!pairs) return std::nullopt;
  const Dims& shape = pairs.layout().shape;
  const Term in_pairs(subject, sum.id(), Strided::dense(shape));
  const Term straight = in_pairs.operand(1 - side);
  const Term turned = in_pairs.operand(side);
  if (straight.op() != Op::multiply || turned.op() != Op::multiply) return std::nullopt;
  std::array operands{straight.operand(0), straight.operand(1), pairs, turned.operand(1 - factor)};
  if (!std::ranges::all_of(operands, &Term::has_node)) return std::nullopt;
  if (operands[1].id() == pairs.id()) std::swap(operands[0], operands[1]);
  return Replacement{{operands.begin(), operands.end()},
                     [shape, axis = joined.as<Concat>()->axis](std::span<const Value> in) {
                       return broadcast(rotate_pairs(in[0], in[1], in[2], in[3], axis), shape);
                     }};
}

}  // namespace

std::optional<Replacement> match_rotary(const Subject& subject, NodeId id) {
  const Node& node = subject.graph[id];
  if (!node.as<Map>() || node.expression.back().op != Op::add) return std::nullopt;
  const Term sum(subject, id, Strided::dense(node.shape));
  if (sum.operand(0).op() != Op::multiply || sum.operand(1).op() != Op::multiply) return std::nullopt;
  for (const int place : {0, 1, 2, 3}) {
    if (auto match = match_at(subject, sum, place / 2, place % 2)) return match;
  }
  return std::nullopt;
}

}  // namespace tercel

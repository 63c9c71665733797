#include <cmath>

#include "graph/ops.hpp"
#include "graph/rewrite.hpp"
#include "passes/passes.hpp"

namespace tercel {
namespace {

// `convolution` combined by `op` with a constant for each channel, as one convolution.
Value folded(Value convolution, Op op, Value constant) {
  Node node = convolution.node();
  node.inputs[2] = apply(op, convolution.input(2), reshape(constant, {-1})).id();
  if (op == Op::multiply || op == Op::divide) {
    const Dims per_output = node.as<Dot>() ? Dims{1, -1, 1, 1, 1} : Dims{-1};
    node.inputs[1] = apply(op, convolution.input(1), reshape(constant, per_output)).id();
  }
  return convolution.builder().add(std::move(node));
}

Value fold(Rewriter& rewriter, NodeId id) {
  const Node& node = rewriter.source()[id];
  const Op op = node.as<Map>() ? node.expression.back().op : Op::literal;
  if (op < Op::add || op > Op::divide) return rewriter.keep(id);
  const int sides = op == Op::add || op == Op::multiply ? 2 : 1;
  for (int side = 0; side < sides; ++side) {
    const Instruction& own = node.expression[side];
    const Instruction& other = node.expression[1 - side];
    if (own.op != Op::input || rewriter.uses(node.inputs[own.arguments[0]]) != 1) continue;
    const Value x = rewriter.input(id, own.arguments[0]);
    if (!(x.node().as<Dot>() || x.node().as<Depthwise>()) || x.shape() != node.shape) continue;
    if (x.input(0).type() != DType::float32) continue;  // it would change the rounding
    // A zero or an infinity in the weights would make NaN of sums that are not NaN.
    if (other.op == Op::literal && !std::isnormal(other.value)) continue;
    const Value constant = other.op == Op::literal ? rewriter.builder().scalar(other.value, x.type())
                                                   : rewriter.input(id, other.arguments[0]);
    const bool is_per_channel = constant.rank() == 0 || constant.count() == constant.size(-1);
    if (is_per_channel && constant.is_constant() && x.input(1).is_constant() && x.input(2).is_constant()) {
      return folded(x, op, constant);
    }
  }
  return rewriter.keep(id);
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): all passes have one type
Graph fold_affine(Graph graph, ConstantPool& constants) { return rewrite(graph, constants, fold); }

}  // namespace tercel

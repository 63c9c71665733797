#include <array>

#include "graph/ops_integer.hpp"
#include "passes/patterns.hpp"

namespace tercel {

std::optional<Replacement> match_scaled_sums(const Subject& subject, NodeId id) {
  const Node& node = subject.graph[id];
  if (!node.as<Map>() || node.expression.back().op != Op::multiply || node.shape.rank() != 4) return std::nullopt;
  const Term product(subject, id, Strided::dense(node.shape));
  for (const int side : {0, 1}) {
    const Term real = product.operand(side);
    if (real.op() != Op::cast || real.readers() != 1) continue;
    const Term sums = real.operand(0);
    const Term scales = product.operand(1 - side);
    if (!sums.as<Dot>() || sums.node().type != DType::int32 || sums.readers() != 1 || !sums.is_whole() ||
        sums.node().shape != node.shape || !scales ||
        (scales.has_node() && scales.layout().strides.slice(0, 3) != Dims{0, 0, 0})) {
      continue;
    }
    const auto input = [&](size_t index) { return sums.input(index, Strided::dense(sums.input_node(index).shape)); };
    return Replacement{{input(0), input(1), input(2), scales},
                       [&dot = sums.node(), &graph = subject.graph](std::span<const Value> in) {
                         const auto whole = [&](size_t index) {
                           return broadcast(in[index], graph[dot.inputs[index]].shape);
                         };
                         Dot scaled = *dot.as<Dot>();
                         scaled.integer.is_scaled = true;
                         const int64_t outputs = dot.shape.back();
                         const std::array inputs{whole(0), whole(1), as_list(in[2], outputs), as_list(in[3], outputs)};
                         return in[0].builder().add(scaled, DType::float32, dot.shape, inputs);
                       }};
  }
  return std::nullopt;
}

}  // namespace tercel

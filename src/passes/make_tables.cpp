#include <array>
#include <numeric>
#include <vector>

#include "graph/ops.hpp"
#include "graph/rewrite.hpp"
#include "passes/passes.hpp"

namespace tercel {
namespace {

// A value that is a function of one 8-bit value, and a constant with that function's 256 results.
struct Tabulated {
  Value argument;
  Value table;
};

bool is_byte(DType type) { return type == DType::uint8 || type == DType::int8; }

Tabulated identity(Value x) {
  std::array<uint8_t, 256> bits{};
  std::iota(bits.begin(), bits.end(), 0);
  return {x, x.builder().constant(x.builder().constants().literal(x.type(), {256}, std::as_bytes(std::span(bits))))};
}

// The Map `id` on its inputs' tables, if they all have one argument.
Tabulated tabulate(Rewriter& rewriter, NodeId id, const std::vector<Tabulated>& known) {
  Node node = rewriter.source()[id];
  Value argument;
  for (NodeId& input : node.inputs) {
    const Value x = rewriter[input];
    if (x.shape() != node.shape || !(known[input].table || is_byte(x.type()))) return {};
    const Tabulated own = known[input].table ? known[input] : identity(x);
    if (argument && argument.id() != own.argument.id()) return {};
    argument = own.argument;
    input = own.table.id();
  }
  node.shape = {256};
  return {argument, rewriter.builder().add(std::move(node))};
}

}  // namespace

Graph make_tables(Graph graph, ConstantPool& constants) {
  if (!graph.any_node([&](const Node& node) { return is_byte(node.type); })) return graph;

  std::vector<Tabulated> known(graph.size());
  return rewrite(graph, constants, [&](Rewriter& rewriter, NodeId id) {
    const Node& node = graph[id];
    if (node.as<Map>()) known[id] = tabulate(rewriter, id, known);
    // Plain arithmetic with a wide result is faster than a table, and as exact. What it leads to may still use this
    // one.
    if (!known[id].table || !(is_byte(node.type) || is_transcendental(node.expression.back().op)))
      return rewriter.keep(id);
    return rewriter.builder().add(Lookup{}, node.type, node.shape, std::array{known[id].argument, known[id].table});
  });
}

}  // namespace tercel

#include "graph/ops.hpp"
#include "graph/rewrite.hpp"
#include "passes/passes.hpp"
#include "tensor/element.hpp"

namespace tercel {
namespace {

// So many bytes can be added up in float32 without rounding.
constexpr int64_t exact_bytes = 1 << 16;

// How many elements the node adds up for one result; 0 if it is not one that this pass takes.
int64_t terms_of(const Node& node, const Dims& input) {
  if (const Pool* pool = node.as<Pool>())
    return pool->kind == Pooling::max ? 1 : pool->window[0].size * pool->window[1].size;
  if (const Reduce* reduce = node.as<Reduce>()) {
    if (reduce->kind == Reduction::min || reduce->kind == Reduction::max) return 1;
    return reduce->kind == Reduction::sum && node.type == DType::float32
               ? input.slice(reduce->first, reduce->last).count()
               : 0;
  }
  return node.as<Resize>() ? 1 : 0;
}

Value on_floats(Node node, Value x) {
  node.inputs[0] = x.id();
  node.type = DType::float32;
  return x.builder().add(std::move(node));
}

Value widen(Rewriter& rewriter, NodeId id) {
  const Node& node = rewriter.source()[id];
  const Value x = node.inputs.empty() ? Value() : rewriter.input(id, 0);
  // A picture is read as it lies, since a copy of a camera's frame would take longer than shrinking it.
  if (node.as<Resize>() && x.type() == DType::uint8 && node.type == DType::float32 && x.size(3) <= 4)
    return rewriter.keep(id);
  const int64_t terms = x ? terms_of(node, x.shape()) : 0;
  if (terms == 0 || terms > exact_bytes || is_float(x.type()) || x.type() == DType::boolean || size_of(x.type()) > 2) {
    return rewriter.keep(id);
  }
  const Value floats = cast(x, DType::float32);
  if (size_of(x.type()) == 2 && terms > exact_bytes / 256) {
    if (!node.as<Reduce>()) return rewriter.keep(id);
    // The high and the low bytes each have an exact sum, so only the last addition rounds.
    const Value high = apply(Op::floor, floats / 256.0) * 256.0;
    return on_floats(rewriter.translated(id), high) + on_floats(rewriter.translated(id), floats - high);
  }
  const Value result = on_floats(rewriter.translated(id), floats);
  if (node.type == DType::float32) return result;
  const Expression narrow{{Op::input}, {Op::literal}, {Op::quantize, node.type, {0, 1}}};
  return rewriter.builder().add({Map{}, node.type, result.shape(), {result.id()}, narrow});
}

}  // namespace

Graph widen_integers(Graph graph, ConstantPool& constants) {
  if (!graph.any_node([&](const Node& node) {
        return (node.as<Pool>() || node.as<Reduce>() || node.as<Resize>()) && is_narrow(graph[node.inputs[0]].type);
      }))
    return graph;
  return rewrite(graph, constants, widen);
}

}  // namespace tercel

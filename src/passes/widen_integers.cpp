#include "graph/ops.hpp"
#include "graph/rewrite.hpp"
#include "passes/passes.hpp"

namespace tercel {
namespace {

// How many elements of `type` can be added up in float32 without rounding; 0 unless it has 8 or 16 bits.
int64_t exact_terms(DType type) {
  if (type == DType::uint8 || type == DType::int8) return 1 << 16;
  return type == DType::uint16 || type == DType::int16 ? 1 << 8 : 0;
}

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

}  // namespace

Graph widen_integers(const Graph& graph, ConstantPool& constants) {
  return rewrite(graph, constants, [&](Rewriter& rewriter, NodeId id) {
    Node node = rewriter.translated(id);
    const Value x = node.inputs.empty() ? Value() : rewriter.input(id, 0);
    const int64_t terms = x ? terms_of(node, x.shape()) : 0;
    if (terms == 0 || terms > exact_terms(x.type())) return rewriter.builder().add(std::move(node));
    node.inputs[0] = cast(x, DType::float32).id();
    node.type = DType::float32;
    const Value result = rewriter.builder().add(std::move(node));
    if (graph[id].type == DType::float32) return result;
    const Expression narrow{{Op::input}, {Op::literal}, {Op::quantize, graph[id].type, {0, 1}}};
    return rewriter.builder().add({Map{}, graph[id].type, result.shape(), {result.id()}, narrow});
  });
}

}  // namespace tercel

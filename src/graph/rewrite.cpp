#include "graph/rewrite.hpp"

namespace tercel {

Rewriter::Rewriter(const Graph& source, ConstantPool& constants)
    : source_(source), builder_(constants), uses_(source.use_counts()), values_(source.size()) {}

std::vector<Value> Rewriter::apply(const Rule& rule) {
  for (NodeId id = 0; id < source_.size(); ++id) {
    if (uses_[id] == 0) continue;
    builder_.begin_operation(source_[id].name);
    values_[id] = rule(*this, id);
  }
  std::vector<Value> outputs;
  outputs.reserve(source_.outputs.size());
  for (const NodeId id : source_.outputs) outputs.push_back(values_[id]);
  return outputs;
}

Node Rewriter::translated(NodeId id) const {
  Node node = source_[id];
  for (NodeId& input : node.inputs) input = values_[input].id();
  return node;
}

Graph rewrite(const Graph& source, ConstantPool& constants, const Rewriter::Rule& rule) {
  Rewriter rewriter(source, constants);
  return rewriter.builder().finish(rewriter.apply(rule));
}

}  // namespace tercel

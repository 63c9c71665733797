// A rewrite replays a graph's live nodes through a new Builder, which keeps the order valid, merges views and folds
// constants by itself.
#pragma once

#include <functional>
#include <vector>

#include "graph/builder.hpp"

namespace tercel {

class Rewriter {
 public:
  // Gives the new value for a node of the source, or no value where every reader's rule does without one.
  using Rule = std::function<Value(Rewriter& rewriter, NodeId id)>;

  Rewriter(const Graph& source, ConstantPool& constants);
  // The values of the outputs, for `builder().finish`.
  std::vector<Value> apply(const Rule& rule);

  const Graph& source() const { return source_; }
  Builder& builder() { return builder_; }
  int uses(NodeId id) const { return uses_[id]; }
  // The new value of an earlier node.
  Value operator[](NodeId id) const { return values_[id]; }
  // The new value of a node's input.
  Value input(NodeId id, size_t index) const { return values_[source_[id].inputs[index]]; }
  // The node as it is, on the new values of its inputs; it is not added.
  Node translated(NodeId id) const;
  Value keep(NodeId id) { return builder_.add(translated(id)); }

 private:
  const Graph& source_;
  Builder builder_;
  std::vector<int> uses_;
  std::vector<Value> values_;
};

Graph rewrite(const Graph& source, ConstantPool& constants, const Rewriter::Rule& rule);

}  // namespace tercel

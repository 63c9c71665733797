#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "graph/expression.hpp"
#include "graph/primitives.hpp"

namespace tercel {

// A node's position in its graph. It also stands for the one value that the node computes.
using NodeId = int;

struct Node {
  Primitive primitive;
  DType type = DType::float32;
  Dims shape;
  // The primitive's own inputs come first, and then those that only the expression reads.
  std::vector<NodeId> inputs;
  // Empty, or what is applied to the primitive's result.
  Expression expression;
  // Of the operation in the file that this came from; the Program owns the text.
  std::string_view name;

  // Null if the primitive is another.
  template <class P>
  const P* as() const {
    return std::get_if<P>(&primitive);
  }
  int64_t bytes() const;
  // "dot", "depthwise".
  std::string_view primitive_name() const;
  // Of a Dot or a Depthwise, even on floats; otherwise null.
  const IntegerSum* integer_sum() const;
  // How many of `inputs` the primitive itself reads.
  size_t own_inputs() const;
};

// Nodes come after their inputs, and keep their addresses. All shapes are concrete.
class Graph {
 public:
  std::vector<NodeId> outputs;

  Graph() = default;
  Graph(Graph&&) = default;
  Graph& operator=(Graph&&) = default;
  Graph(const Graph& other);

  const Node& operator[](NodeId id) const { return *nodes_[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
  void add(Node&& node);
  // Dead nodes count too.
  template <class Predicate>
  bool any_node(const Predicate& holds) const {
    return std::any_of(nodes_.begin(), nodes_.end(), [&](const Node* node) { return holds(*node); });
  }
  // For each node, how often it is an output or an input of a node that an output needs. 0 marks a dead node.
  std::vector<int> use_counts() const;

 private:
  std::vector<const Node*> nodes_;
  // A std::deque would allocate each node by itself.
  std::vector<std::vector<Node>> chunks_;
};

}  // namespace tercel

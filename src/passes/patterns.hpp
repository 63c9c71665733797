// Finding a formula in a graph, whatever reshapes, transposes and broadcasts lie between its operations. A pattern
// chooses its own coordinates, such as [line, element], and sees every value in them.
#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <vector>

#include "graph/builder.hpp"

namespace tercel {

// The graph that is searched.
struct Subject {
  const Graph& graph;
  std::vector<int> uses;
};

// For each of a pattern's coordinates, an element of one node; or a number; or nothing, which fails every test.
class Term {
 public:
  Term() = default;
  explicit Term(double number) : number_(number) {}
  // The elements of dense `id` that `layout` picks, followed back through views and copies as far as strides can say.
  Term(const Subject& subject, NodeId id, const Strided& layout);

  explicit operator bool() const { return subject_ != nullptr || number_; }
  // Whether it is part of a node, and so has an `id` and a `node`.
  bool has_node() const { return subject_ != nullptr; }
  NodeId id() const { return id_; }
  const Node& node() const { return subject_->graph[id_]; }
  template <class P>
  const P* as() const {
    return has_node() ? node().as<P>() : nullptr;
  }
  // Axes of size 1 have a stride of 0.
  const Strided& layout() const { return layout_; }
  // Whether it is all of its node, in order.
  bool is_whole() const;
  // How often the node, or a view on the way to it, is read.
  int readers() const { return readers_; }
  // Its value, if that is one constant throughout.
  std::optional<double> number() const { return number_; }

  // What a Map does; Op::input for anything else.
  Op op() const { return as<Map>() ? node().expression.back().op : Op::input; }
  // Of a Map, in the same coordinates.
  Term operand(int index) const;
  const Node& input_node(size_t index) const { return subject_->graph[node().inputs[index]]; }
  // The node's input number `index`, in coordinates of its own.
  Term input(size_t index, const Strided& layout) const { return {*subject_, node().inputs[index], layout}; }
  // If it is `op` with a number, which must be on the right unless that is a sum, a product or a maximum: the other
  // operand, and the number in `found`.
  Term without_number(Op op, double& found) const;
  // If it is a product with a positive number, or a quotient by one: the other operand, with `factor` multiplied.
  Term without_factor(double& factor) const;

  friend bool operator==(const Term& a, const Term& b);

 private:
  const Subject* subject_ = nullptr;
  NodeId id_ = 0;
  Strided layout_;
  int readers_ = 1;
  std::optional<double> number_;
};

// Another way to compute a node.
struct Replacement {
  std::vector<Term> operands;
  // Gives the node's elements in order, in any shape. Each operand has size 1 along the axes where it repeats.
  std::function<Value(std::span<const Value> operands)> build;
};

using Pattern = std::optional<Replacement> (*)(const Subject& subject, NodeId id);

// Tries the last nodes first, so that the longest match wins. A graph without a match comes back untouched.
Graph replace_patterns(Graph graph, ConstantPool& constants, std::initializer_list<Pattern> patterns);

// softmax(queries * keys) * values, with the scales and masks between, unless others read the scores.
std::optional<Replacement> match_attention(const Subject& subject, NodeId id);
// x * cos + turned(x) * sin, where a concatenation swaps the halves of each pair and negates one.
std::optional<Replacement> match_rotary(const Subject& subject, NodeId id);
// Layer norm and RMS norm over the axes that come last, with their scale and shift.
std::optional<Replacement> match_normalization(const Subject& subject, NodeId id);
// The product of a one-hot matrix with a table, as some frameworks write an embedding.
std::optional<Replacement> match_one_hot(const Subject& subject, NodeId id);
// An integer Dot whose sums become float32 and are scaled for each output, as dynamic quantization writes it.
std::optional<Replacement> match_scaled_sums(const Subject& subject, NodeId id);

}  // namespace tercel

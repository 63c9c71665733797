#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "graph/constant.hpp"
#include "graph/graph.hpp"

namespace tercel {

class Builder;

// A value of the graph being built, or none: an optional input that was left out.
class Value {
 public:
  Value() = default;
  Value(Builder& builder, NodeId id) : builder_(&builder), id_(id) {}

  explicit operator bool() const { return builder_ != nullptr; }
  NodeId id() const { return id_; }
  // Throws if there is no value, as do all the members below.
  Builder& builder() const {
    if (builder_ == nullptr) throw_missing();
    return *builder_;
  }
  const Node& node() const;
  DType type() const { return node().type; }
  const Dims& shape() const { return node().shape; }
  int rank() const { return shape().rank(); }
  int64_t count() const { return shape().count(); }
  // The size of an axis; negative ones count from the end. Throws if there is no such axis.
  int64_t size(int64_t axis) const;
  bool is_constant() const;
  // The node's input number `index`.
  Value input(size_t index) const { return {builder(), node().inputs[index]}; }

  // The elements, for an operator whose result's shape depends on them. Where they depend on the model's data, the plan
  // ends here (DataNeeded passes through the caller), and the operator is lowered again once they are known.
  std::vector<int64_t> integers() const;
  std::vector<double> reals() const;

 private:
  [[noreturn]] static void throw_missing();

  Builder* builder_ = nullptr;
  NodeId id_ = 0;
};

// Not an error: asks whoever replays the program to compute `value` first.
struct DataNeeded {
  Value value;
};

// Adds nodes to a graph, folding constants and merging views on the way. Importers use it through ops.hpp.
class Builder {
 public:
  explicit Builder(ConstantPool& constants) : constants_(constants) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Value input(int index, DType type, const Dims& shape);
  Value constant(ConstantPtr constant);
  // A small constant, converted to `type`.
  Value integers(std::span<const int64_t> values, const Dims& shape, DType type = DType::int64);
  Value reals(std::span<const double> values, const Dims& shape, DType type = DType::float32);
  Value scalar(double value, DType type) { return reals({&value, 1}, {}, type); }

  // The elements of dense `x` that `layout` picks.
  Value view(Value x, const Strided& layout);
  // `x` in memory of its own. This is never folded.
  Value copy(Value x);
  // Adds a node whose shapes the caller has checked. Its result is a constant if its inputs are, or if it is empty.
  Value add(Node node);

  Value add(Primitive primitive, DType type, const Dims& shape, std::span<const Value> inputs);

  // Null unless `x.is_constant()`.
  ConstantPtr as_constant(Value x);
  // `x` as a constant: its own, or else the next of the answers. Throws DataNeeded if there is none left.
  ConstantPtr demand(Value x);

  // Later nodes carry `name`, and `answers` are the values that the operation asked for before, in that order.
  void begin_operation(std::string_view name, std::span<const ConstantPtr> answers = {});
  ConstantPool& constants() const { return constants_; }
  const Graph& graph() const { return graph_; }
  Graph finish(std::span<const Value> outputs);

 private:
  void check_limits(const Node& node) const;
  Value append(Node&& node);
  Value fold(Node&& node);
  Value converted(DType from, std::span<const std::byte> bytes, const Dims& shape, DType to);

  ConstantPool& constants_;
  Graph graph_;
  std::string_view name_;
  std::span<const ConstantPtr> answers_;
};

inline const Node& Value::node() const { return builder().graph()[id_]; }
inline bool Value::is_constant() const { return (node().as<View>() ? input(0) : *this).node().as<Known>() != nullptr; }

}  // namespace tercel

#include "graph/builder.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/budget.hpp"
#include "base/error.hpp"
#include "graph/effort.hpp"
#include "graph/ops.hpp"
#include "tensor/element.hpp"

namespace tercel {
namespace {

template <class Result>
std::vector<Result> read(Value x) {
  BudgetScope::take_heap(x.count(), sizeof(Result));
  const ConstantPtr constant = x.builder().demand(x);
  const Constant::Elements elements = constant->elements();
  return with_element_type(x.type(), [&]<class T>(std::type_identity<T>) {
    const auto* first = reinterpret_cast<const T*>(elements.get());
    return std::vector<Result>(first, first + x.count());
  });
}

}  // namespace

void Value::throw_missing() { invalid_model("a required input is missing"); }

int64_t Value::size(int64_t axis) const { return shape()[normal_axis(axis, rank())]; }

std::vector<int64_t> Value::integers() const {
  if (is_float(type())) invalid_model("expected integers, got ", type(), shape());
  return read<int64_t>(*this);
}

std::vector<double> Value::reals() const { return read<double>(*this); }

void Builder::check_limits(const Node& node) const {
  node.shape.count();  // throws if a size is negative
  if (node.inputs.size() > 64) BudgetScope::take_heap(std::ssize(node.inputs), sizeof(Value));
  const Limits& allowed = limits();
  const double effort = effort_of(node, [&](size_t input) -> const Dims& { return graph_[node.inputs[input]].shape; });
  if (effort <= static_cast<double>(allowed.step) && graph_.size() < allowed.nodes) return;
  expect_within(&Limits::step, effort, text("operations or elements for ", node.type, node.shape));
  expect_within(&Limits::nodes, graph_.size() + 1, "nodes in one plan");
}

Value Builder::append(Node&& node) {
  check_limits(node);
  if (node.name.empty()) node.name = name_;
  graph_.add(std::move(node));
  return {*this, graph_.size() - 1};
}

Value Builder::input(int index, DType type, const Dims& shape) { return add({Input{index}, type, shape}); }

Value Builder::constant(ConstantPtr constant) {
  Node node{.type = constant->type(), .shape = constant->shape()};
  node.primitive = Known{std::move(constant)};
  return append(std::move(node));
}

Value Builder::converted(DType from, std::span<const std::byte> bytes, const Dims& shape, DType to) {
  return cast(constant(constants_.literal(from, shape, bytes)), to);
}

Value Builder::integers(std::span<const int64_t> values, const Dims& shape, DType type) {
  return converted(DType::int64, std::as_bytes(values), shape, type);
}

Value Builder::reals(std::span<const double> values, const Dims& shape, DType type) {
  return converted(DType::float64, std::as_bytes(values), shape, type);
}

Value Builder::view(Value x, const Strided& layout) {
  if (layout.shape == x.shape() && layout.offset == 0 && layout.is_dense()) return x;
  if (const View* inner = x.node().as<View>()) {
    if (const auto merged = compose(layout, inner->layout)) return view(x.input(0), *merged);
    return view(add(Copy{}, x.type(), x.shape(), std::array{x}), layout);
  }
  Node node{View{layout}, x.type(), layout.shape, {x.id()}};
  // A broadcast constant stays a view, since it may be far larger than what it repeats.
  if (layout.shape.count() > 0 && (!x.is_constant() || layout.repeats())) return append(std::move(node));
  return fold(std::move(node));
}

Value Builder::copy(Value x) { return append({Copy{}, x.type(), x.shape(), {x.id()}, {}, x.node().name}); }

Value Builder::fold(Node&& node) {
  if (node.shape.count() == 0) return constant(constants_.literal(node.type, node.shape, {}));
  check_limits(node);
  std::vector<ConstantPtr> inputs;
  inputs.reserve(node.inputs.size());
  for (const NodeId id : node.inputs) inputs.push_back(as_constant({*this, id}));
  return constant(constants_.derived(std::move(node), std::move(inputs)));
}

Value Builder::add(Node node) {
  if (const View* picked = node.as<View>()) return view({*this, node.inputs[0]}, picked->layout);
  if (node.as<Known>() || (node.as<Input>() && node.shape.count() > 0)) return append(std::move(node));
  const auto is_constant = [&](NodeId id) { return Value(*this, id).is_constant(); };
  const bool folds = node.shape.count() == 0 || std::all_of(node.inputs.begin(), node.inputs.end(), is_constant);
  return folds ? fold(std::move(node)) : append(std::move(node));
}

Value Builder::add(Primitive primitive, DType type, const Dims& shape, std::span<const Value> inputs) {
  Node node{std::move(primitive), type, shape};
  node.inputs.reserve(inputs.size());
  for (const Value input : inputs) node.inputs.push_back(input.id());
  return add(std::move(node));
}

ConstantPtr Builder::as_constant(Value x) {
  if (const Known* known = x.node().as<Known>()) return known->constant;
  return x.is_constant() ? constants_.derived(x.node(), {as_constant(x.input(0))}) : nullptr;
}

ConstantPtr Builder::demand(Value x) {
  if (x.is_constant()) return as_constant(x);
  if (answers_.empty()) throw DataNeeded{x};
  ConstantPtr answer = answers_.front();
  answers_ = answers_.subspan(1);
  return answer;
}

void Builder::begin_operation(std::string_view name, std::span<const ConstantPtr> answers) {
  name_ = name;
  answers_ = answers;
}

Graph Builder::finish(std::span<const Value> outputs) {
  for (const Value output : outputs) graph_.outputs.push_back(output.id());
  return std::move(graph_);
}

}  // namespace tercel

#include "graph/ops.hpp"
#include "passes/patterns.hpp"
#include "tensor/element.hpp"

namespace tercel {
namespace {

// A shorter product costs less than gathering does.
constexpr int64_t fewest_classes = 32;

// Whether each row of `classes` is 0, 1, 2 and so on.
bool counts_from_zero(const Term& classes) {
  const Known* known = classes.as<Known>();
  const Strided& layout = classes.layout();
  if (!known || is_float(classes.node().type) || layout.strides != Dims{0, 1}) return false;
  return with_element_type(classes.node().type, [&]<class T>(std::type_identity<T>) {
    const Constant::Elements elements = known->constant->elements();
    const T* numbers = reinterpret_cast<const T*>(elements.get()) + layout.offset;
    for (int64_t i = 0; i < layout.shape[1]; ++i) {
      if (static_cast<double>(numbers[i]) != static_cast<double>(i)) return false;
    }
    return true;
  });
}

// (indices [rows, 1], weights [outputs, classes], bias)
Value gathered(std::span<const Value> in) {
  // One more row serves the indices that match no class.
  const Value table = pad(transpose(in[1], {1, 0}), {0, 0}, {1, 0}, 0.0) + in[2];
  const Value index = cast(in[0], DType::int64);
  const auto last = static_cast<double>(in[1].size(1));
  return gather(table, select(less(index, 0.0), last, min(index, last)), 0);
}

}  // namespace

std::optional<Replacement> match_one_hot(const Subject& subject, NodeId id) {
  const Node& node = subject.graph[id];
  if (!node.as<Dot>() || *node.as<Dot>() != Dot{} || node.type != DType::float32) return {};
  const Node& weights = subject.graph[node.inputs[1]];
  const int64_t classes = weights.shape[4];
  if (!weights.as<Known>() || weights.type != DType::float32 || weights.shape[0] != 1 || classes < fewest_classes)
    return {};
  const int64_t rows = node.shape.slice(0, 3).count();
  const Term hot(subject, node.inputs[0], Strided::dense({rows, classes}));
  const Term matches = hot.op() == Op::cast ? hot.operand(0) : Term();
  if (matches.op() != Op::equal) return {};
  for (const int side : {0, 1}) {
    const Term index = matches.operand(side);
    // One index that repeats over all rows would give a single one.
    if (!index.has_node() || index.layout().strides[1] != 0 || (rows > 1 && index.layout().strides[0] == 0) ||
        !counts_from_zero(matches.operand(1 - side)))
      continue;
    return Replacement{{index, Term(subject, node.inputs[1], Strided::dense({node.shape[3], classes})),
                        Term(subject, node.inputs[2], Strided::dense({node.shape[3]}))},
                       gathered};
  }
  return {};
}

}  // namespace tercel

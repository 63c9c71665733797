// Operators that make a tensor out of attributes and shapes.
#include <algorithm>

#include "import/formulas.hpp"
#include "import/numbers.hpp"
#include "import/onnx/node.hpp"

namespace tercel::onnx {
namespace {

Lowering constant(Node& node) {
  for (const char* name : {"value", "value_float", "value_floats", "value_int", "value_ints", "sparse_value"}) {
    if (ConstantPtr value = node.constant(name)) {
      return [value = std::move(value)](const Inputs& in) { return in.builder.constant(value); };
    }
  }
  node.finish();  // names a string value
  invalid_model("the required attribute \"value\" is missing");
}

Lowering constant_of_shape(Node& node) {
  return [value = node.constant("value")](const Inputs& in) {
    const Value element = value ? reshape(in.builder.constant(value), {}) : in.builder.scalar(0, DType::float32);
    return broadcast(element, read_dims(in[0]));
  };
}

Lowering shape(Node& node) {
  return [start = node.integer("start", 0), end = node.integer("end", max_rank)](const Inputs& in) {
    const int rank = in[0].rank();
    const auto axis = [&](int64_t i) { return static_cast<int>(std::clamp<int64_t>(i < 0 ? i + rank : i, 0, rank)); };
    return list_of(in.builder, in[0].shape().slice(axis(start), std::max(axis(start), axis(end))), DType::int64);
  };
}

Value size(Value x) { return reshape(list_of(x.builder(), {x.count()}, DType::int64), {}); }

Lowering read_range(Node& node) {
  if (node.integer("stash_type", 1) != 1) unsupported("only a stash_type of 1 is supported");
  return [](const Inputs& in) {
    return cast(range(widened(in[0]), widened(in[1]), widened(in[2]), DType::float64), in[0].type());
  };
}

}  // namespace

Operators source_operators() {
  return {
      {"Constant", 0, 0, constant},
      {"ConstantOfShape", 1, 1, constant_of_shape},
      {"Range", 3, 3, read_range},
      {"Shape", 1, 1, shape},
      {"Size", size},
  };
}

}  // namespace tercel::onnx

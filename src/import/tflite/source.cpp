// Operators that make a tensor out of shapes, scalars and indices.
#include "import/indexing.hpp"
#include "import/numbers.hpp"
#include "import/tflite/signal.hpp"

namespace tercel::tflite {
namespace {

Lowering shape(Node& node) {
  node.options(55, {"out_type"});  // the tensor says the same
  return [type = node.output_type()](const Inputs& in) { return list_of(in.builder, in[0].shape(), type); };
}

Value broadcast_arguments(Value a, Value b) {
  const Dims first = read_dims(a);
  return list_of(a.builder(), broadcast_shapes(first, read_dims(b)), a.type());
}

// The inputs are indices, the depth, and the values for on and off.
Lowering read_one_hot(Node& node) {
  node.options(61, {"axis"});
  return [axis = node.integer("axis")](const Inputs& in) {
    return select(one_hot(cast(in[0], DType::int64), read_integer(in[1]), axis), reshape(in[2], {}),
                  reshape(in[3], {}));
  };
}

// The inputs are indices, updates and the shape. Updates of one element add up.
Value scatter_into_zeros(const Inputs& in) {
  return scatter_nd(zeros(in.builder, read_dims(in[2]), in[1].type()), in[0], in[1], Op::add);
}

}  // namespace

Operators source_operators() {
  return {
      {"BROADCAST_ARGS", broadcast_arguments},
      {"FILL", [](Value shape, Value element) { return broadcast(reshape(element, {}), read_dims(shape)); }},
      {"ONE_HOT", 4, 4, read_one_hot},
      {"RANGE", 3, 3, [](const Inputs& in) { return range(in[0], in[1], in[2], DType::float32); }},
      {"RANK", [](Value x) { return x.builder().scalar(x.rank(), DType::int32); }},
      {"SCATTER_ND", 3, 3, scatter_into_zeros},
      on_parts({"SHAPE", 1, 1, shape}),
      {"ZEROS_LIKE", [](Value x) { return zeros(x.builder(), x.shape(), x.type()); }},
  };
}

}  // namespace tercel::tflite

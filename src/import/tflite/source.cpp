// Operators that make a tensor out of shapes and scalars.
#include "import/numbers.hpp"
#include "import/tflite/node.hpp"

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

}  // namespace

Operators source_operators() {
  return {
      {"BROADCAST_ARGS", broadcast_arguments},
      {"FILL", [](Value shape, Value element) { return broadcast(reshape(element, {}), read_dims(shape)); }},
      {"RANGE", 3, 3, [](const Inputs& in) { return range(in[0], in[1], in[2], DType::float32); }},
      {"RANK", [](Value x) { return x.builder().scalar(x.rank(), DType::int32); }},
      {"SHAPE", 1, 1, shape},
      {"ZEROS_LIKE", [](Value x) { return broadcast(x.builder().scalar(0, x.type()), x.shape()); }},
  };
}

}  // namespace tercel::tflite

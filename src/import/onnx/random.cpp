// Each node has a key in the session's state, which every call moves on.
#include <bit>

#include "import/onnx/node.hpp"
#include "import/onnx/tensor.hpp"
#include "import/random.hpp"

namespace tercel::onnx {
namespace {

// From a key, a shape and the node's input, if it has one.
using Distribution = std::function<Value(Value key, const Dims& shape, Value input)>;

Distribution uniform(Node& node) {
  return [low = double{node.real("low", 0)}, high = double{node.real("high", 1)}](Value key, const Dims& shape, Value) {
    return uniform_numbers(key, shape) * (high - low) + low;
  };
}

Distribution normal(Node& node) {
  return [mean = node.real("mean", 0), scale = node.real("scale", 1)](Value key, const Dims& shape, Value) {
    return normal_numbers(key, shape) * scale + mean;
  };
}

Distribution bernoulli(Node& /*node*/) {
  return [](Value key, const Dims& shape, Value chance) {
    return less(uniform_numbers(key, shape), cast(chance, DType::float32));
  };
}

template <Distribution (*read_distribution)(Node&)>
Lowering random(Node& node) {
  node.keep_state(first_key(node.has("seed") ? std::optional(std::bit_cast<uint32_t>(node.real("seed"))) : std::nullopt,
                            node.number()));

  const bool has_input = node.input_count() > 0;
  if (!has_input && !node.has("shape")) invalid_model("the required attribute \"shape\" is missing");
  const Dims shape = has_input ? Dims() : Dims(node.integers("shape"));
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) invalid_model(shape, " is no shape");
  const bool has_type = node.has("dtype") || !has_input;
  const DType type = element_type(node.integer("dtype", 1));
  return [=, draw = read_distribution(node)](const Inputs& in) {
    const Value key = in.values.back();
    const Value numbers = draw(key, has_input ? in[0].shape() : shape, in[0]);
    return std::vector{cast(numbers, has_type ? type : in[0].type()), key + 1.0};
  };
}

}  // namespace

Operators random_operators() {
  return {
      {"Bernoulli", 1, 1, random<bernoulli>},       {"RandomNormal", 0, 0, random<normal>},
      {"RandomNormalLike", 1, 1, random<normal>},   {"RandomUniform", 0, 0, random<uniform>},
      {"RandomUniformLike", 1, 1, random<uniform>},
  };
}

}  // namespace tercel::onnx

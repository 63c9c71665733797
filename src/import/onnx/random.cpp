// Each node has a key in the session's state, which every call moves on.
#include <bit>
#include <numbers>

#include "import/onnx/node.hpp"
#include "import/onnx/tensor.hpp"

namespace tercel::onnx {
namespace {

// From a key, a shape and the node's input, if it has one.
using Distribution = std::function<Value(Value key, const Dims& shape, Value input)>;

Value uniform_numbers(Value key, const Dims& shape) {
  return key.builder().add(Random{}, DType::float32, shape, {&key, 1});
}

Distribution uniform(Node& node) {
  return [low = double{node.real("low", 0)}, high = double{node.real("high", 1)}](Value key, const Dims& shape, Value) {
    return uniform_numbers(key, shape) * (high - low) + low;
  };
}

// By the transform of Box and Muller.
Distribution normal(Node& node) {
  return [mean = node.real("mean", 0), scale = node.real("scale", 1)](Value key, const Dims& shape, Value) {
    const Value numbers = uniform_numbers(key, {2, shape.count()});
    const Value radius = apply(Op::sqrt, apply(Op::log, slice(numbers, 0, 0, 1)) * -2.0);
    const Value angle = slice(numbers, 0, 1, 1) * (2 * std::numbers::pi);
    return reshape(radius * apply(Op::cos, angle) * scale + mean, shape);
  };
}

Distribution bernoulli(Node& /*node*/) {
  return [](Value key, const Dims& shape, Value chance) {
    return less(uniform_numbers(key, shape), cast(chance, DType::float32));
  };
}

template <Distribution (*read_distribution)(Node&)>
Lowering random(Node& node) {
  // The low half counts the calls. The high half is the seed, or else the node's number among the bits of a NaN.
  const uint32_t seed = node.has("seed") ? std::bit_cast<uint32_t>(node.real("seed")) : 0x7F800001U + node.number();
  const uint64_t first_key = uint64_t{seed} << 32U;
  node.keep_state(Constant::stored(DType::int64, {1}, copy_bytes(std::as_bytes(std::span(&first_key, 1)))));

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

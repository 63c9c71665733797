#include "import/random.hpp"

#include "import/numbers.hpp"
#include "import/rearrange.hpp"
#include "import/tflite/node.hpp"

namespace tercel::tflite {
namespace {

template <Value (*distribution)(Value key, const Dims& shape)>
Value in_shape(Value key, const Inputs& in) {
  return distribution(key, read_dims(in[0]));
}

// The inputs are logits [batch, classes], and how many classes to draw for each row.
Value classes(Value key, const Inputs& in) {
  if (in[0].rank() != 2) invalid_model("expected logits [batch,classes], got ", in[0].shape());
  const Value sums = unsqueeze(running_sum(softmax(in[0], 1), 1), {1});
  const Value draws = uniform_numbers(key, {in[0].size(0), read_integer(in[1]), 1});
  const Value is_passed = less(sums, draws * slice(sums, 2, sums.size(2) - 1, 1));
  return squeeze(reduce(cast(is_passed, DType::int32), Reduction::sum, {2}), {2});
}

template <Value (*draw)(Value key, const Inputs& in)>
Lowering random(Node& node) {
  node.options(114, {"seed", "seed2"});
  const uint64_t seeds = node.scalar<uint64_t>("seed") * 0x9E3779B1U + node.scalar<uint64_t>("seed2");
  node.keep_state(first_key(seeds == 0 ? std::nullopt : std::optional<uint32_t>(seeds ^ seeds >> 32U), node.number()));
  return [type = node.output_type()](const Inputs& in) {
    const Value key = in.values.back();
    return std::vector{cast(draw(key, in), type), key + 1.0};
  };
}

}  // namespace

Operators random_operators() {
  return {
      {"MULTINOMIAL", 2, 2, random<classes>},
      {"RANDOM_STANDARD_NORMAL", 1, 1, random<in_shape<normal_numbers>>},
      {"RANDOM_UNIFORM", 1, 1, random<in_shape<uniform_numbers>>},
  };
}

}  // namespace tercel::tflite

#include "import/onnx/operators.hpp"

#include "import/onnx/model.hpp"
#include "import/onnx/sequence.hpp"

namespace tercel::onnx {

const OperatorTable<Node>& plain_operators() {
  static const OperatorTable<Node> table{
      attention_operators(),     bit_operators(),      diffusion_operators(), einsum_operators(),
      elementwise_operators(),   index_operators(),    linear_operators(),    loss_operators(),
      normalization_operators(), order_operators(),    patch_operators(),     product_operators(),
      qlinear_operators(),       random_operators(),   recurrent_operators(), reduce_operators(),
      resize_operators(),        sampling_operators(), shape_operators(),     signal_operators(),
      source_operators(),        stateful_operators(), window_operators()};
  return table;
}

const ControlTable& structured_operators() {
  static const ControlTable table = [] {
    ControlTable all = control_operators();
    all.merge(sequence_operators());
    return all;
  }();
  return table;
}

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const std::string_view name : plain_operators().names()) names.emplace_back(name);
  for (const auto& entry : structured_operators()) names.emplace_back(entry.first);
  return names;
}

}  // namespace tercel::onnx

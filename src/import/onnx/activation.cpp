#include "import/onnx/activation.hpp"

#include "import/formulas.hpp"

namespace tercel::onnx {

std::function<Value(Value)> read_fused_activation(Node& node) {
  using Formula = Value (*)(Value x, float alpha, float beta);
  struct Activation {
    Formula formula;
    float alpha = 0;
    float beta = 0;
  };
  const auto chosen = node.choice<Activation>(
      "activation",
      {
          {"Identity", {[](Value x, float, float) { return x; }}},
          {"Clip", {[](Value x, float low, float high) { return clamp(x, low, high); }}},
          {"Elu", {[](Value x, float alpha, float) { return elu(x, alpha); }, 1}},
          {"HardSigmoid", {[](Value x, float alpha, float beta) { return hard_sigmoid(x, alpha, beta); }, 0.2F, 0.5F}},
          {"HardSwish", {[](Value x, float, float) { return hard_swish(x); }}},
          {"LeakyRelu", {[](Value x, float alpha, float) { return apply(Op::prelu, x, alpha); }, 0.01F}},
          {"Relu", {[](Value x, float, float) { return relu(x); }}},
          {"Sigmoid", {[](Value x, float, float) { return apply(Op::sigmoid, x); }}},
          {"Softplus", {[](Value x, float, float) { return softplus(x); }}},
          {"Softsign", {[](Value x, float, float) { return softsign(x); }}},
          {"Tanh", {[](Value x, float, float) { return tanh(x); }}},
          {"ThresholdedRelu", {[](Value x, float alpha, float) { return thresholded_relu(x, alpha); }, 1}},
      });
  // A convolution has its parameters as a list, and a product by name.
  const std::vector<float> list = node.reals("activation_params");
  const float alpha = list.empty() ? node.real("activation_alpha", chosen.alpha) : list[0];
  const float beta = list.size() < 2 ? node.real("activation_beta", chosen.beta) : list[1];
  return [=](Value x) { return chosen.formula(x, alpha, beta); };
}

}  // namespace tercel::onnx

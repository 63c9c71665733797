// Which operators Tercel has, and how a program adds its own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tercel/tensor.hpp"

namespace [[gnu::visibility("default")]] tercel {

// Those built in for "onnx", for "tflite", or for "circle" beyond TFLite's, in alphabetical order.
std::vector<std::string> operator_names(std::string_view format);

// An ONNX node's attributes, or the entries of a TFLite node's custom options. Where those are no FlexBuffers map of
// numbers, strings and lists of numbers, their bytes are the one attribute "options".
using Attribute = std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
                               std::vector<std::string>, std::vector<std::byte>>;
using Attributes = std::map<std::string, Attribute>;

// Any thread may call the two functions, also several at once, and their results must depend only on their arguments.
// Whatever they throw reaches the caller as an Error that names the node.
struct CustomOperator {
  // The type and the shape of each output, for each new set of input shapes. An input that was left out is none.
  std::function<std::vector<TensorDesc>(std::span<const std::optional<TensorDesc>> inputs, const Attributes&)> shapes;
  // Writes the outputs. The tensors are dense host memory that lasts for the call. An input that was left out is null.
  std::function<void(std::span<const Tensor> inputs, std::span<const Tensor> outputs, const Attributes&)> kernel;
};

// For all models that are loaded from now on, in place of any that was registered under `name`. That is a TFLite or
// Circle file's custom code, or ONNX's "domain.Type". An operator that is built in comes first.
void register_operator(const std::string& name, CustomOperator custom);

}  // namespace tercel

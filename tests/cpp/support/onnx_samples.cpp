#include "support/onnx_files.hpp"
#include "support/sample_files.hpp"

namespace tercel::test {
namespace {

enum Type : uint8_t { float32 = 1, int8 = 3, int64 = 7, boolean = 9 };
using Names = std::vector<std::string>;

// These give fields of a graph.
std::string input(const std::string& name, Type type = float32) { return field(11, port(name, type)); }
std::string output(const std::string& name, Type type = float32) { return field(12, port(name, type)); }

std::string weights(const std::string& name, Type type, const Dims& shape, const std::string& bytes) {
  std::string tensor = field(8, name) + field(2, type) + field(9, bytes);
  for (const int64_t size : shape) tensor += field(1, size);
  return field(5, tensor);
}

std::string node(const std::string& type, const Names& inputs, const Names& outputs, std::string attributes = "") {
  for (const std::string& name : inputs) attributes += field(1, name);
  for (const std::string& name : outputs) attributes += field(2, name);
  return field(1, field(4, type) + attributes);
}

}  // namespace

std::vector<SampleFile> onnx_samples() {
  const std::string ports = input("x") + output("y");
  const std::string floats = weights("w", float32, {8, 4, 3, 3}, sample_weights(288, 0.03F)) +
                             node("Conv", {"x", "w"}, {"c"}) + node("Relu", {"c"}, {"r"}) +
                             node("Softmax", {"r"}, {"y"});
  const std::string quantized = weights("w", int8, {8, 4, 3, 3}, sample_weights<int8_t>(288, 9)) +
                                weights("s", float32, {}, bytes_of<float>({0.01F})) +
                                weights("z", int8, {}, bytes_of<int8_t>({0})) +
                                node("QuantizeLinear", {"x", "s", "z"}, {"q"}) +
                                node("QLinearConv", {"q", "s", "z", "w", "s", "z", "s", "z"}, {"c"}) +
                                node("DequantizeLinear", {"c", "s", "z"}, {"y"});
  const std::string body = input("round", int64) + input("go", boolean) + input("a") + output("go", boolean) +
                           output("b") + output("piece") + node("Add", {"a", "x"}, {"b"}) +
                           node("Neg", {"b"}, {"piece"});
  const std::string loop =
      weights("rounds", int64, {}, bytes_of<int64_t>({3})) +
      node("Loop", {"rounds", "", "x"}, {"last", "y"}, field(5, field(1, "body") + field(20, 5) + field(6, body)));
  const std::string state = input("sum") + node("ReduceMean", {"x"}, {"mean"}) + node("Add", {"mean", "sum"}, {"y"});
  return {{"onnx_float", onnx_file(ports + floats)},
          {"onnx_quantized", onnx_file(ports + quantized)},
          {"onnx_loop", onnx_file(ports + loop)},
          {"onnx_state", onnx_file(ports + state), true}};
}

}  // namespace tercel::test

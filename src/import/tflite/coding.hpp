// The quantization of an operator's tensors, kept from the load for each replay.
#pragma once

#include <functional>
#include <initializer_list>
#include <limits>
#include <vector>

#include "graph/ops_quantized.hpp"
#include "import/operator.hpp"
#include "import/tflite/table.hpp"

namespace tercel::tflite {

// A fused activation: the bounds of a result.
struct Activation {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();

  Value operator()(Value x) const { return quantize_steps(x, {{}, low, high}); }
};

// One tensor's grid, or none.
class Coding {
 public:
  Coding() = default;
  explicit Coding(const Table& tensor);
  Coding(const Quantization& quantization, DType type, int rank);

  explicit operator bool() const { return scale_ != nullptr; }
  // Throws if there is none.
  void require() const;
  // True without a grid, too.
  bool is_per_tensor() const;
  Grid grid(Builder& builder) const;

 private:
  ConstantPtr scale_;
  ConstantPtr zero_;
};

struct Codings {
  std::vector<Coding> inputs;
  std::vector<Coding> outputs;

  // Whether any tensor has a grid.
  explicit operator bool() const;
  // Itself; throws unless the output and these inputs have grids.
  Codings required(std::initializer_list<size_t> indices) const;
  Codings required_if_any(std::initializer_list<size_t> indices) const { return *this ? required(indices) : *this; }

  // Without a grid where the tensor has none.
  Quantized input(const Inputs& in, size_t index) const { return {in[index], inputs[index].grid(in.builder)}; }
  Target target(const Inputs& in, Activation activation = {}, size_t index = 0) const {
    return {outputs[index].grid(in.builder), activation.low, activation.high};
  }
};

// What x stands for: itself if it has no grid.
inline Value real_value(const Quantized& x) { return x.grid.scale ? dequantize(x) : x.integers; }
// Applies `move` to the integers, and to a grid that varies along one of their axes.
Quantized rearranged(Quantized x, const std::function<Value(Value)>& move);

}  // namespace tercel::tflite

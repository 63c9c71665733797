#pragma once

#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "graph/ops.hpp"
#include "graph/program.hpp"
#include "support/random.hpp"
#include "support/tensors.hpp"
#include "tercel/session.hpp"

namespace tercel::test {

// Writes a model without a file. Each input comes with a sample, on which the shapes of all values are known at once;
// the model itself takes any sizes.
class Sketch {
 public:
  using Lowering = std::function<Value(std::span<const Value> inputs)>;

  explicit Sketch(uint64_t seed = 0);

  Slot input(const Tensor& sample);
  Slot input(const Dims& shape) { return input(random_tensor(random_, shape)); }
  Slot constant(const ConstantPtr& constant);
  Slot constant(const Tensor& dense);
  // Random, and scaled so that a sum of `terms` products keeps the magnitude of its inputs.
  Slot weights(const Dims& shape, int64_t terms);
  // An operation. `what` stands for it in the listing, and `no_slot` among the inputs gives no value.
  Slot add(const std::string& what, const std::vector<Slot>& inputs, const Lowering& lower);
  // The same for a function with one parameter an input.
  template <class Function, class... Slots>
  Slot call(const std::string& what, const Function& function, Slots... inputs) {
    return add(what, {inputs...}, spread(function, std::index_sequence_for<Slots...>()));
  }
  Slot sum(Slot a, Slot b);
  Slot sliced(Slot x, int axis, int64_t start, int64_t count, int64_t step = 1);
  Slot joined(const std::vector<Slot>& pieces, int axis);
  void output(Slot slot);

  Dims shape(Slot slot) const { return values_[slot].shape(); }
  DType type(Slot slot) const { return values_[slot].type(); }
  Random& random() { return random_; }
  const std::vector<Tensor>& samples() const { return samples_; }
  // A line for each value.
  const std::string& listing() const { return listing_; }

  Model model() const;
  // With the samples bound.
  Session session(Device device = Device::cpu(), int threads = 1) const;

 private:
  template <class Function, size_t... Index>
  static Lowering spread(const Function& function, std::index_sequence<Index...> /*indices*/) {
    return [function = function](std::span<const Value> inputs) { return function(inputs[Index]...); };
  }
  Slot define(const std::string& what, Value value, const ConstantPtr& constant = nullptr);
  Port port_of(Slot slot, const std::string& name) const;

  Random random_;
  Program program_;
  std::vector<Tensor> samples_;
  std::string listing_;
  // Here the samples are constants, which are lazy: nothing is computed unless a shape depends on it.
  ConstantPool constants_;
  Builder builder_;
  std::vector<Value> values_;
};

// Runs `model` once on a fresh session.
std::vector<Tensor> outputs_of(const Model& model, const std::vector<Tensor>& inputs, Device device);

}  // namespace tercel::test

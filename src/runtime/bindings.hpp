#pragma once

#include <span>
#include <vector>

#include "plan/plan.hpp"
#include "tercel/model.hpp"

namespace tercel {

// The tensors at a session's ports.
class Bindings {
 public:
  Bindings(const Model& model, Device device);

  void bind_input(size_t index, Tensor tensor);
  void bind_output(size_t index, Tensor tensor);

  // In the port's axis order, counted from the lowest element. Throws if nothing is bound.
  const Strided& input_layout(size_t index) const;
  // The lowest element. Throws if the tensor has no storage or is mapped.
  std::byte* input_data(size_t index) const;

  // Dense memory for each of the plan's outputs: the caller's tensor where that will do, or else the session's own.
  std::span<std::byte* const> open_outputs(const Plan& plan);
  // Fills the caller's tensors that could not be written in place.
  void close_outputs();
  const Tensor& output(size_t index) const;
  void poison_own_outputs();

 private:
  struct Binding {
    Tensor tensor;
    // In the port's axis order, counted from the lowest element, which is `first_byte` into the storage.
    Strided layout;
    int64_t first_byte = 0;
    int64_t bytes = 0;

    Binding() = default;
    Binding(Tensor bound, const Port& port);
    std::byte* data(const char* kind, const Port& port) const;
  };

  bool is_shared(size_t output, const std::byte* data) const;

  const std::vector<Port>& input_ports_;
  const std::vector<Port>& output_ports_;
  Device device_;
  std::vector<Binding> inputs_;
  std::vector<Binding> outputs_;
  std::vector<Tensor> own_outputs_;
  std::vector<std::byte*> output_data_;
  std::vector<bool> has_result_;
};

}  // namespace tercel

#pragma once

#include <vector>

#include "shared_session.hpp"

namespace tercel::python {

// LiteRT's way to run a model: the interpreter owns the inputs, and tensors go by their number in the file.
class Interpreter {
 public:
  Interpreter(const Model& model, const Name& device, int threads, const Name& precision);

  void resize_input(int tensor_index, const Dims& shape);
  void allocate_tensors();
  void set_tensor(int tensor_index, nb::handle value);
  void invoke();
  nb::object get_tensor(int tensor_index);

  SharedSession& session() { return session_; }

  std::vector<Dims> input_shapes();
  // As declared at first, and then as last planned or run.
  std::vector<Dims> output_shapes();

 private:
  size_t input_position(int tensor_index) const;
  void require_allocation() const;

  SharedSession session_;
  // These are touched only during a turn of the session.
  std::vector<Tensor> inputs_;
  std::vector<Dims> output_shapes_;
  bool allocated_ = false;
  bool invoked_ = false;
};

}  // namespace tercel::python

#pragma once

#include <map>
#include <vector>

#include "shared_session.hpp"

namespace tercel::python {

// LiteRT's way to run a model: the interpreter owns the inputs, and tensors go by their number in the file.
class Interpreter : public SharedSession {
 public:
  Interpreter(const Model& model, const SessionOptions& options);

  void resize_input(int tensor_index, const Dims& shape);
  void allocate_tensors();
  void set_tensor(int tensor_index, nb::handle value);
  void invoke();
  nb::object get_tensor(int tensor_index, int subgraph_index);
  nb::object view(int tensor_index);

  std::vector<Dims> input_shapes();
  // As declared at first, and then as last planned or run.
  std::vector<Dims> output_shapes();

 private:
  size_t input_position(int tensor_index) const;
  void require_allocation() const;
  void run_watched(Session& session);
  // Null for a tensor that is neither an input nor an output.
  const Tensor* find_port(const Session& session, int tensor_index) const;
  Tensor compute_inner(const Turn& turn, int tensor_index);
  // On this interpreter's inputs.
  Session session_with(std::span<const int> inner_tensors) const;

  const Model model_;
  const SessionOptions options_;
  // These are touched only during a turn of the session.
  std::vector<Tensor> inputs_;
  std::vector<Dims> output_shapes_;
  bool allocated_ = false;
  bool invoked_ = false;
  // Where every run takes the same few steps, looking for signals between them would only cost time.
  bool has_one_plan_ = false;
  bool is_brief_ = false;
  // A tensor that is no output takes a run of its own. One that is read after two invocations becomes an output.
  int64_t invocations_ = 0;
  std::map<int, int64_t> first_read_after_;
  std::vector<int> inner_outputs_;
};

}  // namespace tercel::python

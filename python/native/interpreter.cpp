#include "interpreter.hpp"

#include <cstring>

namespace tercel::python {
namespace {

using Turn = SharedSession::Turn;

Tensor unallocated(const Port& port, const Dims& shape) {
  return Tensor::deferred(Device::cpu(), {.type = port.type, .shape = shape});
}

std::optional<size_t> find_tensor(const std::vector<Port>& ports, int tensor_index) {
  const auto found = std::ranges::find(ports, tensor_index, &Port::tensor_index);
  return found == ports.end() ? std::nullopt : std::optional<size_t>(found - ports.begin());
}

[[noreturn]] void reject_tensor(int tensor_index, const std::string& reason) {
  throw Error(ErrorKind::invalid_argument, "tensor " + std::to_string(tensor_index) + " " + reason);
}

}  // namespace

Interpreter::Interpreter(const Model& model, const Name& device, int threads, const Name& precision)
    : session_(model, device, threads, precision) {
  for (const Port& port : model.inputs()) inputs_.push_back(unallocated(port, port.default_shape));
  for (const Port& port : model.outputs()) output_shapes_.push_back(port.default_shape);
}

void Interpreter::resize_input(int tensor_index, const Dims& shape) {
  const size_t position = input_position(tensor_index);
  const Port& port = session_.model().inputs()[position];
  const Turn turn(session_);
  if (shape == inputs_[position].shape()) return;
  const Tensor resized = for_input(port, [&] { return unallocated(port, shape); });
  turn->bind_input(position, resized);
  inputs_[position] = resized;
  allocated_ = invoked_ = false;
}

void Interpreter::allocate_tensors() {
  const Turn turn(session_);
  const nb::gil_scoped_release unlocked;
  for (size_t position = 0; position < inputs_.size(); ++position) {
    Tensor& input = inputs_[position];
    if (input.has_storage()) continue;
    input.allocate();
    std::memset(input.native_handle(), 0, input.desc().storage_bytes());
    turn->bind_input(position, input);
  }
  if (auto shapes = turn->prepare()) output_shapes_ = std::move(*shapes);
  allocated_ = true;
}

void Interpreter::set_tensor(int tensor_index, nb::handle value) {
  const size_t position = input_position(tensor_index);
  const Turn turn(session_);
  require_allocation();
  const Tensor& input = inputs_[position];
  if (const HostMemory memory = memory_if_like(value, input); memory.data) {
    std::memcpy(input.native_handle(), memory.data, memory.bytes);
  } else {
    for_input(session_.model().inputs()[position], [&] { copy(borrow_array(value).tensor, input); });
  }
}

void Interpreter::invoke() {
  const Turn turn(session_);
  require_allocation();
  invoked_ = false;
  turn.run();
  invoked_ = true;
}

nb::object Interpreter::get_tensor(int tensor_index) {
  const Turn turn(session_);
  require_allocation();
  if (const auto input = find_tensor(turn->model().inputs(), tensor_index)) return copied_array(inputs_[*input]);
  const auto output = find_tensor(turn->model().outputs(), tensor_index);
  if (!output) reject_tensor(tensor_index, "is neither an input nor an output, and only those are kept");
  if (!invoked_) reject_tensor(tensor_index, "has no value yet: call invoke() first");
  return copied_array(turn->output(*output));
}

std::vector<Dims> Interpreter::input_shapes() {
  const Turn turn(session_);
  std::vector<Dims> shapes(inputs_.size());
  std::ranges::transform(inputs_, shapes.begin(), &Tensor::shape);
  return shapes;
}

std::vector<Dims> Interpreter::output_shapes() {
  const Turn turn(session_);
  for (size_t i = 0; invoked_ && i < output_shapes_.size(); ++i) output_shapes_[i] = turn->output(i).shape();
  return output_shapes_;
}

size_t Interpreter::input_position(int tensor_index) const {
  const auto position = find_tensor(session_.model().inputs(), tensor_index);
  if (!position) reject_tensor(tensor_index, "is not an input: take the \"index\" of one of get_input_details()");
  return *position;
}

void Interpreter::require_allocation() const {
  if (!allocated_) throw Error(ErrorKind::invalid_argument, "call allocate_tensors() first, and after each resize");
}

}  // namespace tercel::python

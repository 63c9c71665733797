#include "interpreter.hpp"

#include <chrono>
#include <cstring>

namespace tercel::python {
namespace {

Tensor unallocated(const Port& port, const Dims& shape) {
  return Tensor::deferred(Device::cpu(), {.type = port.type, .shape = shape});
}

std::optional<size_t> find_tensor(const std::vector<Port>& ports, int tensor_index) {
  const auto found = std::ranges::find(ports, tensor_index, &Port::tensor_index);
  return found == ports.end() ? std::nullopt : std::optional<size_t>(found - ports.begin());
}

bool is_within(const Tensor& part, const Tensor& whole) {
  const auto address = [](const Tensor& tensor) { return reinterpret_cast<uintptr_t>(tensor.native_handle()); };
  return address(part) - address(whole) < static_cast<uintptr_t>(whole.desc().storage_bytes());
}

[[noreturn]] void reject_tensor(int tensor_index, const std::string& reason) {
  throw Error(ErrorKind::invalid_argument, "tensor " + std::to_string(tensor_index) + " " + reason);
}

}  // namespace

Interpreter::Interpreter(const Model& model, const SessionOptions& options)
    : SharedSession(model, options), model_(model), options_(options) {
  for (const Port& port : model.inputs()) inputs_.push_back(unallocated(port, port.default_shape));
  for (const Port& port : model.outputs()) output_shapes_.push_back(port.default_shape);
}

void Interpreter::resize_input(int tensor_index, const Dims& shape) {
  const size_t position = input_position(tensor_index);
  const Port& port = model_.inputs()[position];
  const Turn turn(*this);
  if (shape == inputs_[position].shape()) return;
  const Tensor resized = for_port("input", port, [&] { return unallocated(port, shape); });
  turn->bind_input(position, resized);
  inputs_[position] = resized;
  allocated_ = invoked_ = is_brief_ = false;
}

void Interpreter::allocate_tensors() {
  const Turn turn(*this);
  const nb::gil_scoped_release released;
  for (size_t position = 0; position < inputs_.size(); ++position) {
    Tensor& input = inputs_[position];
    if (input.has_storage()) continue;
    input.allocate();
    std::memset(input.native_handle(), 0, input.desc().storage_bytes());
    turn->bind_input(position, input);
  }
  const auto shapes = turn->prepare();
  has_one_plan_ = shapes.has_value();
  if (shapes) std::copy_n(shapes->begin(), output_shapes_.size(), output_shapes_.begin());
  allocated_ = true;
}

void Interpreter::set_tensor(int tensor_index, nb::handle value) {
  const size_t position = input_position(tensor_index);
  const Turn turn(*this);
  require_allocation();
  const Tensor& input = inputs_[position];
  if (const HostMemory memory = memory_if_like(value, input); memory.data) {
    std::memmove(input.native_handle(), memory.data, memory.bytes);
  } else {
    for_port("input", model_.inputs()[position], [&] {
      BorrowedArray given = borrow_array(array_if_list(value, std::nullopt));
      // It may be a view of the input itself.
      if (is_within(given.tensor, input)) given = borrow_array(given.array.attr("copy")());
      copy(given.tensor, input);
    });
  }
}

void Interpreter::invoke() {
  const Turn turn(*this);
  require_allocation();
  invoked_ = false;
  if (turn->model().outputs().size() < output_shapes_.size() + inner_outputs_.size()) {
    turn.unlocked([&](Session& session) { session = session_with(inner_outputs_); });
  }
  is_brief_ ? turn.unlocked([](Session& session) { session.run(); }) : run_watched(*turn);
  invoked_ = true;
  ++invocations_;
}

void Interpreter::run_watched(Session& session) {
  const auto start = std::chrono::steady_clock::now();
  run_interruptibly(session);
  is_brief_ = has_one_plan_ && std::chrono::steady_clock::now() - start < std::chrono::milliseconds(1);
}

nb::object Interpreter::get_tensor(int tensor_index, int subgraph_index) {
  if (subgraph_index != 0) throw Error(ErrorKind::unsupported, "only the tensors of subgraph 0 can be read");
  const Turn turn(*this);
  const Tensor* port = find_port(*turn, tensor_index);
  return port ? copied_array(*port) : shared_array(compute_inner(turn, tensor_index));
}

nb::object Interpreter::view(int tensor_index) {
  const Turn turn(*this);
  const Tensor* port = find_port(*turn, tensor_index);
  return viewing_array(port ? *port : compute_inner(turn, tensor_index));
}

const Tensor* Interpreter::find_port(const Session& session, int tensor_index) const {
  require_allocation();
  if (const auto input = find_tensor(model_.inputs(), tensor_index)) return &inputs_[*input];
  const auto output = find_tensor(session.model().outputs(), tensor_index);
  if (!output) return nullptr;
  if (!invoked_) reject_tensor(tensor_index, "has no value yet: call invoke() first");
  return &session.output(*output);
}

Tensor Interpreter::compute_inner(const Turn& turn, int tensor_index) {
  Session probe = turn.unlocked([&](const Session& /*own*/) { return session_with(std::span(&tensor_index, 1)); });
  if (!probe.save_state().empty()) {
    throw Error(ErrorKind::unsupported, "of a model with variables, only the inputs and the outputs can be read");
  }
  run_interruptibly(probe);
  const int64_t first = first_read_after_.try_emplace(tensor_index, std::max<int64_t>(invocations_, 1)).first->second;
  if (first < invocations_ && std::ranges::count(inner_outputs_, tensor_index) == 0)
    inner_outputs_.push_back(tensor_index);
  return probe.output(output_shapes_.size());
}

Session Interpreter::session_with(std::span<const int> inner_tensors) const {
  Session session(model_.with_outputs(inner_tensors), options_);
  for (size_t position = 0; position < inputs_.size(); ++position) session.bind_input(position, inputs_[position]);
  return session;
}

std::vector<Dims> Interpreter::input_shapes() {
  const Turn turn(*this);
  std::vector<Dims> shapes(inputs_.size());
  std::ranges::transform(inputs_, shapes.begin(), &Tensor::shape);
  return shapes;
}

std::vector<Dims> Interpreter::output_shapes() {
  const Turn turn(*this);
  for (size_t i = 0; invoked_ && i < output_shapes_.size(); ++i) output_shapes_[i] = turn->output(i).shape();
  return output_shapes_;
}

size_t Interpreter::input_position(int tensor_index) const {
  const auto position = find_tensor(model_.inputs(), tensor_index);
  if (!position) reject_tensor(tensor_index, "is not an input: take the \"index\" of one of get_input_details()");
  return *position;
}

void Interpreter::require_allocation() const {
  if (!allocated_) throw Error(ErrorKind::invalid_argument, "call allocate_tensors() first, and after each resize");
}

}  // namespace tercel::python

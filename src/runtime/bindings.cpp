#include "runtime/bindings.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "tensor/buffer.hpp"
#include "tensor/descriptor.hpp"

namespace tercel {
namespace {

const Port& port_at(const std::vector<Port>& ports, size_t index, const char* kind) {
  if (index >= ports.size())
    invalid_argument("there is no ", kind, " number ", index, ": the model has ", ports.size());
  return ports[index];
}

// "float32[?,3,224,224]"
std::string declared(const Port& port) {
  std::string sizes;
  for (const int64_t size : port.shape.value_or(Dims{}))
    sizes += text(sizes.empty() ? "" : ",", size < 0 ? "?" : text(size));
  return port.shape ? text(port.type, '[', sizes, ']') : text(port.type);
}

void check_input(const Port& port, DType type, const Dims& shape) {
  const auto fits = [](int64_t wanted, int64_t size) { return wanted < 0 || wanted == size; };
  if (type != port.type || (port.shape && !std::ranges::equal(*port.shape, shape, fits))) {
    invalid_argument("input \"", port.name, "\": expected ", declared(port), ", got ", type, shape);
  }
}

}  // namespace

Bindings::Binding::Binding(Tensor bound, const Port& port) : tensor(std::move(bound)) {
  const TensorDesc& desc = tensor.desc();
  const ByteRange range = byte_range(desc);
  accelerator = TensorInternals::buffer(tensor).accelerator();
  first_byte = range.begin;
  bytes = range.end - range.begin;
  layout = element_layout(desc);
  layout.offset -= first_byte / size_of(desc.type);
  if (layout.rank() == 4 && desc.layout != Layout::plain && port.layout != Layout::plain &&
      desc.layout != port.layout) {
    layout = layout.transposed(desc.layout == Layout::channels_last ? Dims{0, 3, 1, 2} : Dims{0, 2, 3, 1});
  }
  if (layout.is_dense()) layout = Strided::dense(layout.shape);
}

std::byte* Bindings::Binding::data(const char* kind, const Port& port) const {
  const Buffer& buffer = TensorInternals::buffer(tensor);
  if (buffer.is_mapped()) invalid_argument(kind, " \"", port.name, "\" is still mapped: unmap it before a run");
  return with_place([&] { return text(kind, " \"", port.name, '"'); }, [&] { return buffer.data() + first_byte; });
}

Bindings::Bindings(const PlanCache& plans, Device device, std::shared_ptr<StateCells> variables)
    : input_ports_(plans.program().inputs),
      output_ports_(plans.program().outputs),
      device_(device),
      accelerator_(TensorInternals::accelerator(device)),
      inputs_(input_ports_.size()),
      outputs_(output_ports_.size()),
      staged_inputs_(inputs_.size()),
      has_result_(outputs_.size()),
      variables_(std::move(variables)),
      input_cells_(inputs_.size()),
      output_cells_(outputs_.size()) {
  for (size_t index = 0; index < plans.initial_values().size(); ++index) {
    const std::string& name = plans.program().variables[index].name;
    input_cells_.push_back(
        &variables_->try_emplace(name, device, tensor_of(*plans.initial_values()[index])).first->second);
    output_cells_.push_back(input_cells_.back());
  }
  own_outputs_.resize(output_cells_.size());
  output_data_.resize(output_cells_.size());
  spans_.reserve(inputs_.size() + outputs_.size());
}

Bindings::Binding Bindings::binding_of(Tensor tensor, const char* kind, const Port& port) const {
  Binding binding = tensor ? Binding(std::move(tensor), port) : Binding();
  if (binding.accelerator && binding.accelerator != accelerator_) {
    invalid_argument(kind, " \"", port.name, "\" is on ", binding.accelerator->name(), ", but the session runs ",
                     accelerator_ ? "in another OpenCL context" : "on the host", ": copy it first");
  }
  return binding;
}

void Bindings::bind_input(size_t index, Tensor tensor) {
  const Port& port = port_at(input_ports_, index, "input");
  if (input_cells_[index]) {
    invalid_argument("input \"", port.name, "\" is paired with an output: restore the state to give it a value");
  }
  Binding binding = binding_of(std::move(tensor), "input", port);
  if (binding.tensor) check_input(port, binding.tensor.type(), binding.layout.shape);
  inputs_[index] = std::move(binding);
}

void Bindings::bind_output(size_t index, Tensor tensor) {
  const Port& port = port_at(output_ports_, index, "output");
  if (output_cells_[index]) invalid_argument("output \"", port.name, "\" is paired with an input, and cannot be bound");
  if (tensor && tensor.type() != port.type) {
    invalid_argument("output \"", port.name, "\": expected ", declared(port), ", got ", tensor.type(), tensor.shape());
  }
  outputs_[index] = binding_of(std::move(tensor), "output", port);
  has_result_[index] = false;
}

void Bindings::pair(size_t input, size_t output, const Tensor& initial) {
  const Port& from = port_at(output_ports_, output, "output");
  const Port& to = port_at(input_ports_, input, "input");
  const char* objection = input_cells_[input] || output_cells_[output] ? "one is paired already"
                          : from.type != to.type                       ? "their types differ"
                          : variables_->contains(to.name) || pairs_->contains(to.name)
                              ? "the state has that name already"
                              : nullptr;
  if (objection) invalid_argument("cannot pair input \"", to.name, "\" with output \"", from.name, "\": ", objection);
  if (initial) check_input(to, initial.type(), initial.shape());
  Tensor first(device_, {.type = to.type,
                         .shape = initial ? initial.shape() : to.default_shape,
                         .layout = from.layout,
                         .quantization = from.quantization});
  copy(initial ? initial : zeros(to.type, to.default_shape), first);
  input_cells_[input] = output_cells_[output] = &pairs_->try_emplace(to.name, device_, first).first->second;
  inputs_[input] = outputs_[output] = {};
  has_result_[output] = false;
}

template <class Visit>
void Bindings::for_each_cell(const Visit& visit) const {
  for (StateCells* cells : {variables_.get(), pairs_.get()}) {
    for (auto& [name, cell] : *cells) visit(name, cell);
  }
}

void Bindings::reset_state() {
  for_each_cell([](const std::string& /*name*/, StateCell& cell) { cell.reset(); });
}

State Bindings::save_state() const {
  State state;
  for_each_cell([&](const std::string& name, const StateCell& cell) { state[name] = copy_of(cell.value(), device_); });
  return state;
}

void Bindings::restore_state(const State& state) {
  State copies;
  for_each_cell([&](const std::string& name, const StateCell& cell) {
    const auto found = state.find(name);
    if (found == state.end() || !found->second) invalid_argument("the state lacks \"", name, '"');
    const Tensor& given = found->second;
    if (given.type() != cell.value().type()) {
      invalid_argument("state \"", name, "\": expected ", cell.value().type(), ", got ", given.type(), given.shape());
    }
    if (pairs_->contains(name))
      check_input(*std::ranges::find(input_ports_, name, &Port::name), given.type(), given.shape());
    copies[name] = copy_of(given, device_);
  });
  for (const auto& [name, tensor] : state) {
    if (!copies.contains(name)) invalid_argument("this session has no state \"", name, '"');
  }
  for_each_cell([&](const std::string& name, StateCell& cell) { cell.exchange(copies[name]); });
}

const Strided& Bindings::input_layout(size_t index) const {
  if (input_cells_[index]) return input_cells_[index]->layout();
  if (!inputs_[index].tensor) invalid_argument("input \"", input_ports_[index].name, "\" has not been given");
  return inputs_[index].layout;
}

std::byte* Bindings::input_data(size_t index) {
  if (input_cells_[index]) return TensorInternals::buffer(input_cells_[index]->value()).data();
  const Binding& bound = inputs_[index];
  std::byte* data = bound.data("input", input_ports_[index]);
  if (is_in_reach(bound, data)) return data;
  std::byte* staged = reserve_on(accelerator_, staged_inputs_[index], bound.bytes);
  bound.accelerator ? accelerator_->copy(array_of_bytes(data, bound.bytes), array_of_bytes(staged, bound.bytes))
                    : accelerator_->upload(data, staged, bound.bytes);
  return staged;
}

void Bindings::find_overlaps() {
  spans_.clear();
  for (std::vector<Binding>* side : {&inputs_, &outputs_}) {
    for (Binding& bound : *side) {
      if (!bound.tensor.has_storage()) continue;
      const auto begin = reinterpret_cast<uintptr_t>(TensorInternals::buffer(bound.tensor).data() + bound.first_byte);
      spans_.push_back({begin, begin + bound.bytes, &bound});
    }
  }
  std::ranges::sort(spans_, {}, &Span::begin);
  uintptr_t reached = 0;
  for (size_t index = 0; index < spans_.size(); ++index) {
    const auto& [begin, end, binding] = spans_[index];
    binding->overlaps = begin < reached || (index + 1 < spans_.size() && spans_[index + 1].begin < end);
    reached = std::max(reached, end);
  }
}

std::span<std::byte* const> Bindings::open_outputs(const SplitPlan& plan) {
  if (std::ranges::any_of(outputs_, [](const Binding& bound) { return bound.bytes > 0; })) find_overlaps();
  for (size_t index = 0; index < outputs_.size(); ++index) {
    const Port& port = output_ports_[index];
    const Node& result = plan.output(index);
    const Binding& bound = outputs_[index];
    has_result_[index] = false;
    if (bound.tensor) {
      if (bound.layout.shape != result.shape) {
        invalid_argument("output \"", port.name, "\" is ", result.shape, ", but the bound tensor is ",
                         bound.layout.shape);
      }
      output_data_[index] = bound.data("output", port);
      if (bound.layout.is_dense() && is_in_reach(bound, output_data_[index]) && !bound.overlaps) continue;
    }
    TensorInternals::recycle(own_outputs_[index], device_, result.type, result.shape, port.layout, port.quantization);
    output_data_[index] = TensorInternals::buffer(own_outputs_[index]).data();
  }
  for (size_t index = 0; index < inputs_.size(); ++index) {
    if (!input_cells_[index]) continue;
    const Node& next = plan.output(std::ranges::find(output_cells_, input_cells_[index]) - output_cells_.begin());
    if (next.shape != input_layout(index).shape) check_input(input_ports_[index], next.type, next.shape);
  }
  for (size_t index = outputs_.size(); index < own_outputs_.size(); ++index) {
    const Node& result = plan.output(index);
    TensorInternals::recycle(own_outputs_[index], device_, result.type, result.shape, Layout::plain, {});
    output_data_[index] = TensorInternals::buffer(own_outputs_[index]).data();
  }
  return output_data_;
}

void Bindings::close_outputs() {
  if (accelerator_) accelerator_->finish();
  for (size_t index = 0; index < outputs_.size(); ++index) {
    const Binding& bound = outputs_[index];
    std::byte* target = bound.tensor ? bound.data("output", output_ports_[index]) : output_data_[index];
    if (target != output_data_[index]) {
      transfer(TensorInternals::array(own_outputs_[index]), accelerator_, {bound.tensor.type(), bound.layout, target},
               bound.accelerator);
    }
    has_result_[index] = true;
  }
  for (size_t index = 0; index < results_.size(); ++index) {
    if (output_cells_[index]) continue;
    // Memory of the device would take long to replace for the next run.
    results_[index] = accelerator_ && !outputs_[index].tensor ? copy_of(output(index), Device::cpu()) : output(index);
  }
  // Last, since nothing may fail once the state has moved.
  for (size_t index = 0; index < output_cells_.size(); ++index) {
    if (output_cells_[index]) output_cells_[index]->exchange(own_outputs_[index]);
  }
}

const Tensor& Bindings::output(size_t index) const {
  const Port& port = port_at(output_ports_, index, "output");
  if (!has_result_[index]) invalid_argument("output \"", port.name, "\" has no value: no run has finished");
  if (output_cells_[index]) return output_cells_[index]->value();
  return outputs_[index].tensor ? outputs_[index].tensor : own_outputs_[index];
}

Bindings::Ports Bindings::ports() const {
  const auto is_on_device = [](const Binding& binding) { return binding.accelerator != nullptr; };
  if (std::ranges::any_of(inputs_, is_on_device) || std::ranges::any_of(outputs_, is_on_device)) accelerator_->finish();
  return {inputs_, outputs_, input_cells_, output_cells_, std::vector<Tensor>(outputs_.size())};
}

void Bindings::swap_ports(Ports& ports) noexcept {
  inputs_.swap(ports.inputs);
  outputs_.swap(ports.outputs);
  input_cells_.swap(ports.input_cells);
  output_cells_.swap(ports.output_cells);
  results_.swap(ports.results);
}

bool Bindings::has_state() const {
  return std::ranges::any_of(input_cells_, [](const StateCell* cell) { return cell != nullptr; });
}

void Bindings::poison_own_outputs() {
  for (const Tensor& tensor : own_outputs_) {
    if (tensor)
      poison_on(accelerator_,
                {TensorInternals::buffer(tensor).data(), static_cast<size_t>(tensor.desc().storage_bytes())});
  }
}

}  // namespace tercel

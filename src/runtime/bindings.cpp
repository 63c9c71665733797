#include "runtime/bindings.hpp"

#include <cstring>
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

}  // namespace

Bindings::Binding::Binding(Tensor bound, const Port& port) : tensor(std::move(bound)) {
  const TensorDesc& desc = tensor.desc();
  const ByteRange range = byte_range(desc);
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

Bindings::Bindings(const Model& model, Device device)
    : input_ports_(model.inputs()),
      output_ports_(model.outputs()),
      device_(device),
      inputs_(input_ports_.size()),
      outputs_(output_ports_.size()),
      own_outputs_(outputs_.size()),
      output_data_(outputs_.size()),
      has_result_(outputs_.size()) {}

void Bindings::bind_input(size_t index, Tensor tensor) {
  const Port& port = port_at(input_ports_, index, "input");
  if (!tensor) {
    inputs_[index] = {};
    return;
  }
  Binding binding(std::move(tensor), port);
  const Dims& shape = binding.layout.shape;
  const auto fits = [](int64_t wanted, int64_t size) { return wanted < 0 || wanted == size; };
  if (binding.tensor.type() != port.type || (port.shape && !std::ranges::equal(*port.shape, shape, fits))) {
    invalid_argument("input \"", port.name, "\": expected ", declared(port), ", got ", binding.tensor.type(), shape);
  }
  inputs_[index] = std::move(binding);
}

void Bindings::bind_output(size_t index, Tensor tensor) {
  const Port& port = port_at(output_ports_, index, "output");
  if (tensor && tensor.type() != port.type) {
    invalid_argument("output \"", port.name, "\": expected ", declared(port), ", got ", tensor.type(), tensor.shape());
  }
  outputs_[index] = tensor ? Binding(std::move(tensor), port) : Binding();
  has_result_[index] = false;
}

const Strided& Bindings::input_layout(size_t index) const {
  if (!inputs_[index].tensor) invalid_argument("input \"", input_ports_[index].name, "\" has not been given");
  return inputs_[index].layout;
}

std::byte* Bindings::input_data(size_t index) const { return inputs_[index].data("input", input_ports_[index]); }

// Whether the bytes of a bound output are also an input's or another output's.
bool Bindings::is_shared(size_t output, const std::byte* data) const {
  const auto overlaps = [&](const Binding& other) {
    if (&other == &outputs_[output] || !other.tensor.has_storage()) return false;
    const std::byte* begin = TensorInternals::buffer(other.tensor).data() + other.first_byte;
    return std::less()(begin, data + outputs_[output].bytes) && std::less()(data, begin + other.bytes);
  };
  return std::ranges::any_of(inputs_, overlaps) || std::ranges::any_of(outputs_, overlaps);
}

std::span<std::byte* const> Bindings::open_outputs(const Plan& plan) {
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
      if (bound.layout.is_dense() && !is_shared(index, output_data_[index])) continue;
    }
    TensorInternals::recycle(own_outputs_[index], device_, result.type, result.shape, port.layout, port.quantization);
    output_data_[index] = TensorInternals::buffer(own_outputs_[index]).data();
  }
  return output_data_;
}

void Bindings::close_outputs() {
  for (size_t index = 0; index < outputs_.size(); ++index) {
    const Binding& bound = outputs_[index];
    std::byte* target = bound.tensor ? bound.data("output", output_ports_[index]) : output_data_[index];
    if (target != output_data_[index]) {
      copy_elements(TensorInternals::array(own_outputs_[index]), {bound.tensor.type(), bound.layout, target});
    }
    has_result_[index] = true;
  }
}

const Tensor& Bindings::output(size_t index) const {
  const Port& port = port_at(output_ports_, index, "output");
  if (!has_result_[index]) invalid_argument("output \"", port.name, "\" has no value: no run has finished");
  return outputs_[index].tensor ? outputs_[index].tensor : own_outputs_[index];
}

void Bindings::poison_own_outputs() {
  for (const Tensor& tensor : own_outputs_) {
    if (tensor) std::memset(tensor.native_handle(), 0xFF, tensor.desc().storage_bytes());
  }
}

}  // namespace tercel

#include "support/sketch.hpp"

#include <cmath>

#include "backends/reference/reference.hpp"
#include "base/error.hpp"
#include "runtime/internals.hpp"

namespace tercel::test {
namespace {

ConstantPtr constant_of(const Tensor& dense) {
  const auto* bytes = static_cast<const std::byte*>(dense.native_handle());
  return Constant::stored(dense.type(), dense.shape(), copy_bytes({bytes, bytes + dense.desc().storage_bytes()}));
}

Session bound_session(const Model& model, const std::vector<Tensor>& inputs, const SessionOptions& options) {
  Session session(model, options);
  for (size_t i = 0; i < inputs.size(); ++i) session.bind_input(i, inputs[i]);
  return session;
}

}  // namespace

Sketch::Sketch(uint64_t seed)
    : random_(seed), program_{.source = "sketch"}, constants_(reference::evaluate), builder_(constants_) {}

Slot Sketch::define(const std::string& what, Value value, const ConstantPtr& constant) {
  listing_ += text("  %", values_.size(), " ", value.type(), value.shape(), " = ", what, "\n");
  values_.push_back(value);
  program_.constants.push_back(constant);
  return static_cast<Slot>(values_.size()) - 1;
}

Port Sketch::port_of(Slot slot, const std::string& name) const {
  const int rank = shape(slot).rank();
  return {name, type(slot), Dims::filled(rank, -1), shape(slot), std::vector<std::string>(rank)};
}

Slot Sketch::input(const Tensor& sample) {
  const std::string name = text("input", samples_.size());
  const Slot slot = define(name, builder_.constant(constant_of(sample)));
  program_.inputs.push_back(port_of(slot, name));
  program_.inputs.back().layout = sample.desc().layout;
  program_.input_slots.push_back(slot);
  samples_.push_back(sample);
  return slot;
}

Slot Sketch::constant(const ConstantPtr& constant) { return define("constant", builder_.constant(constant), constant); }

Slot Sketch::constant(const Tensor& dense) { return constant(constant_of(dense)); }

Slot Sketch::weights(const Dims& shape, int64_t terms) {
  const double bound = std::sqrt(3 / static_cast<double>(terms));
  return constant(random_tensor(random_, shape, -bound, bound));
}

Slot Sketch::add(const std::string& what, const std::vector<Slot>& inputs, const Lowering& lower) {
  std::string line = what;
  std::vector<Value> operands;
  for (const Slot slot : inputs) {
    operands.push_back(slot == no_slot ? Value() : values_[slot]);
    line += slot == no_slot ? " none" : text(" %", slot);
  }
  const Slot slot = define(line, with_place([&] { return listing_ + line; }, [&] { return lower(operands); }));
  const auto lower_all = [lower](Builder& /*builder*/, std::span<const Value> in) { return std::vector{lower(in)}; };
  program_.operations.push_back({text("%", slot), what, inputs, {slot}, lower_all});
  return slot;
}

Slot Sketch::sum(Slot a, Slot b) {
  return call("a + b", [](Value u, Value v) { return u + v; }, a, b);
}

Slot Sketch::sliced(Slot x, int axis, int64_t start, int64_t count, int64_t step) {
  return call(
      text("slice axis ", axis, " from ", start, " by ", step),
      [=](Value v) { return slice(v, axis, start, count, step); }, x);
}

Slot Sketch::joined(const std::vector<Slot>& pieces, int axis) {
  return add("concat", pieces, [axis](std::span<const Value> in) { return concat(in, axis); });
}

void Sketch::output(Slot slot) {
  const std::string name = text("output", program_.outputs.size());
  listing_ += text("  ", name, " = %", slot, "\n");
  program_.outputs.push_back(port_of(slot, name));
  program_.output_slots.push_back(slot);
}

Model Sketch::model() const { return RuntimeInternals::model_of(program_); }

Session Sketch::session(Device device, int threads) const {
  return bound_session(model(), samples_, {device, threads});
}

std::vector<Tensor> outputs_of(const Model& model, const std::vector<Tensor>& inputs, Device device) {
  Session session = bound_session(model, inputs, {device, 1});
  session.run();
  std::vector<Tensor> outputs(model.outputs().size());
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = session.output(i);
  return outputs;
}

}  // namespace tercel::test

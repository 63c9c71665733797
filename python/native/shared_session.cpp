#include "shared_session.hpp"

#include <nanobind/stl/string_view.h>

namespace tercel::python {
namespace {

// One for each of the model's inputs, in order.
std::vector<BorrowedArray> borrow_inputs(const Model& model, const nb::dict& inputs) {
  std::vector<BorrowedArray> borrowed(model.inputs().size());
  for (const auto& item : inputs) {
    std::string_view name;
    if (!nb::try_cast(item.first, name)) {
      throw Error(ErrorKind::invalid_argument,
                  std::string("an input's name must be a str, got ") + nb::repr(item.first).c_str());
    }
    const size_t index = model.input_index(name);
    borrowed[index] = for_input(model.inputs()[index], [&] { return borrow_array(item.second); });
  }
  std::string missing;
  for (size_t index = 0; index < borrowed.size(); ++index) {
    if (!borrowed[index].tensor) missing += (missing.empty() ? "\"" : ", \"") + model.inputs()[index].name + '"';
  }
  if (!missing.empty()) throw Error(ErrorKind::invalid_argument, "missing inputs: " + missing);
  return borrowed;
}

}  // namespace

SharedSession::SharedSession(const Model& model, const std::optional<std::string>& device, int threads)
    : session_(model, {.device = device ? Device::named(*device) : Device::from_environment(), .threads = threads}) {}

nb::list SharedSession::run(const nb::dict& inputs, const std::optional<std::vector<std::string>>& output_names) {
  std::vector<size_t> wanted;
  if (output_names) {
    for (const std::string& name : *output_names) wanted.push_back(model().output_index(name));
  }
  // The bindings outlive these arrays, but are never read again: every run replaces them all first.
  std::vector<BorrowedArray> borrowed = borrow_inputs(model(), inputs);
  nb::list outputs;

  const Turn turn(*this);
  for (size_t index = 0; index < borrowed.size(); ++index) turn->bind_input(index, std::move(borrowed[index].tensor));
  turn.run();
  const size_t count = output_names ? wanted.size() : model().outputs().size();
  for (size_t i = 0; i < count; ++i) outputs.append(shared_array(turn->output(output_names ? wanted[i] : i)));
  return outputs;
}

SharedSession::Turn::Turn(SharedSession& shared) : lock_(shared.mutex_, std::try_to_lock), session_(&shared.session_) {
  if (lock_) return;
  const nb::gil_scoped_release unlocked;
  lock_.lock();
}

void SharedSession::Turn::run() const {
  const nb::gil_scoped_release unlocked;
  session_->run();
}

}  // namespace tercel::python

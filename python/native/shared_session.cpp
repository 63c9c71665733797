#include "shared_session.hpp"

#include <nanobind/stl/string_view.h>

#include <numeric>

namespace tercel::python {
namespace {

std::string_view name_in(nb::handle name, const char* kind) {
  std::string_view letters;
  if (nb::try_cast(name, letters)) return letters;
  throw Error(ErrorKind::invalid_argument,
              std::string("an ") + kind + "'s name must be a str, got " + nb::repr(name).c_str());
}

// A file's names need not be UTF-8.
nb::object python_name(const std::string& name) {
  return nb::bytes(name.data(), name.size()).attr("decode")("utf-8", "surrogateescape");
}

}  // namespace

SharedSession::SharedSession(const Model& model, const Name& device, int threads, const Name& precision)
    : SharedSession(Session(model, {device ? Device::named(*device) : Device::from_environment(), threads,
                                    precision ? precision_named(*precision) : precision_from_environment()}),
                    std::make_shared<std::mutex>()) {}

SharedSession::SharedSession(Session session, std::shared_ptr<std::mutex> mutex)
    : mutex_(std::move(mutex)), session_(std::move(session)), results_(model().outputs().size()) {
  for (const Port& port : model().inputs()) feeds_.push_back({feeds_.size(), python_name(port.name)});
  std::iota(results_.begin(), results_.end(), 0);
}

void SharedSession::reject_names(const nb::dict& inputs) const {
  std::vector<bool> is_given(model().inputs().size());
  for (const auto& item : inputs) {
    const size_t index = model().input_index(name_in(item.first, "input"));
    is_given[index] = true;
    if (std::ranges::count(feeds_, index, &Feed::index) == 0) {
      throw Error(ErrorKind::invalid_argument, "input \"" + model().inputs()[index].name +
                                                   "\" is paired with an output: restore the state to give it a value");
    }
  }
  std::string missing;
  for (const Feed& feed : feeds_) {
    if (!is_given[feed.index]) missing += (missing.empty() ? "\"" : ", \"") + model().inputs()[feed.index].name + '"';
  }
  throw Error(ErrorKind::invalid_argument, "missing inputs: " + missing);
}

void SharedSession::bind(Feed& feed, nb::handle value) {
  if (HostMemory memory = feed.dense ? memory_if_like(value, feed.dense) : HostMemory(); memory.data) {
    feed.dense.replace_storage(std::move(memory));
    feed.array = nb::borrow(value);
    return;
  }
  auto [array, tensor] = for_input(model().inputs()[feed.index], [&] { return borrow_array(value); });
  session_.bind_input(feed.index, tensor);
  feed.dense = tensor.desc().is_dense() && tensor.desc().offset == 0 ? std::move(tensor) : Tensor();
  feed.array = std::move(array);
}

nb::list SharedSession::run(const nb::dict& inputs, nb::handle output_names) {
  std::vector<size_t> named;
  if (!output_names.is_none()) {
    if (nb::isinstance<nb::str>(output_names)) throw nb::type_error("expected a list of the outputs' names, got a str");
    for (const nb::handle name : output_names) named.push_back(model().output_index(name_in(name, "output")));
  }
  const Turn turn(*this);
  if (inputs.size() != feeds_.size()) reject_names(inputs);
  const auto let_go = [](std::vector<Feed>* feeds) {
    for (Feed& feed : *feeds) feed.array.reset();
  };
  const std::unique_ptr<std::vector<Feed>, decltype(let_go)> holding(&feeds_);
  for (Feed& feed : feeds_) {
    const nb::handle value = PyDict_GetItem(inputs.ptr(), feed.name.ptr());
    if (!value) reject_names(inputs);
    bind(feed, value);
  }
  turn.run();

  const std::vector<size_t>& wanted = output_names.is_none() ? results_ : named;
  auto outputs = nb::steal<nb::list>(PyList_New(std::ssize(wanted)));
  if (!outputs.is_valid()) throw nb::python_error();
  for (Py_ssize_t i = 0; i < std::ssize(wanted); ++i) {
    const bool is_state = !named.empty() && !std::ranges::binary_search(results_, wanted[i]);
    PyList_SET_ITEM(outputs.ptr(), i,
                    (is_state ? copied_array : shared_array)(turn->output(wanted[i])).release().ptr());
  }
  return outputs;
}

void SharedSession::pair(std::string_view input, std::string_view output, nb::handle initial) {
  const size_t input_index = model().input_index(input);
  const size_t output_index = model().output_index(output);
  const BorrowedArray first = initial.is_none()
                                  ? BorrowedArray()
                                  : for_input(model().inputs()[input_index], [&] { return borrow_array(initial); });
  const Turn turn(*this);
  turn->pair(input_index, output_index, first.tensor);
  std::erase_if(feeds_, [&](const Feed& feed) { return feed.index == input_index; });
  std::erase(results_, output_index);
}

nb::dict SharedSession::save_state() {
  const State saved = Turn(*this)->save_state();
  nb::dict state;
  for (const auto& [name, tensor] : saved) state[python_name(name)] = shared_array(tensor);
  return state;
}

void SharedSession::restore_state(const nb::dict& arrays) {
  State state;
  std::vector<BorrowedArray> borrowed;
  for (const auto& [key, value] : arrays) {
    const nb::bytes name(nb::str(key).attr("encode")("utf-8", "surrogateescape"));
    state[{name.c_str(), name.size()}] = borrowed.emplace_back(borrow_array(value)).tensor;
  }
  Turn(*this)->restore_state(state);
}

SharedSession SharedSession::signature(std::string_view name) {
  const Turn turn(*this);
  Session other = [&] {
    // This waits for any planning, which may be waiting for the GIL in a custom operator.
    const nb::gil_scoped_release unlocked;
    return turn->signature(name);
  }();
  return {std::move(other), mutex_};
}

SharedSession::Turn::Turn(SharedSession& shared) : lock_(*shared.mutex_, std::try_to_lock), session_(&shared.session_) {
  if (lock_) return;
  const nb::gil_scoped_release unlocked;
  lock_.lock();
}

void SharedSession::Turn::run() const {
  const nb::gil_scoped_release unlocked;
  session_->run();
}

}  // namespace tercel::python

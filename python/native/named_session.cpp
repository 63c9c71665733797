#include "named_session.hpp"

#include <chrono>
#include <limits>
#include <numeric>

namespace tercel::python {
namespace {

std::string name_in(nb::handle name, const char* kind) {
  std::string letters;
  if (nb::try_cast(name, letters)) return letters;
  throw Error(ErrorKind::invalid_argument,
              std::string("an ") + kind + "'s name must be a str, got " + nb::repr(name).c_str());
}

std::vector<size_t> output_indices(const Model& model, nb::handle names) {
  if (nb::isinstance<nb::str>(names)) throw nb::type_error("expected a list of the outputs' names, got a str");
  std::vector<size_t> indices;
  for (const nb::handle name : names) indices.push_back(model.output_index(name_in(name, "output")));
  return indices;
}

}  // namespace

// A turn, during which the caller's arrays are bound to the session.
class NamedSession::Loan : public Turn {
 public:
  explicit Loan(NamedSession& owner) : Turn(owner), feeds_(owner.feeds_), model_((*this)->model()) {}

  ~Loan() {
    for (Feed& feed : feeds_) feed.array.reset();
    for (const auto& target : targets_) (*this)->bind_output(target.first, Tensor());
  }

  void bind_inputs(const nb::dict& inputs, bool converts_lists = false) const {
    if (inputs.size() != feeds_.size()) reject_names(inputs);
    for (Feed& feed : feeds_) {
      feed.array = nb::borrow(PyDict_GetItem(inputs.ptr(), feed.name.ptr()));
      if (!feed.array) reject_names(inputs);
      if (HostMemory memory = feed.dense ? memory_if_like(feed.array, feed.dense) : HostMemory(); memory.data) {
        feed.dense.replace_storage(std::move(memory));
        continue;
      }
      const Port& port = model_.inputs()[feed.index];
      auto [array, tensor] = for_port("input", port, [&] {
        return borrow_array(converts_lists ? array_if_list(feed.array, port.type) : feed.array);
      });
      (*this)->bind_input(feed.index, tensor);
      feed.dense = tensor.desc().is_dense() && tensor.desc().offset == 0 ? std::move(tensor) : Tensor();
      feed.array = std::move(array);
    }
  }

  void bind_outputs(const nb::dict& out) {
    for (const auto& item : out) {
      const size_t index = model_.output_index(name_in(item.first, "output"));
      auto [array, tensor] = for_port("output", model_.outputs()[index], [&] { return borrow_target(item.second); });
      (*this)->bind_output(index, tensor);
      targets_[index] = std::move(array);
    }
  }

  // Null unless the output is bound.
  nb::object target(size_t index) const { return targets_.contains(index) ? targets_.at(index) : nb::object(); }

 private:
  [[noreturn]] void reject_names(const nb::dict& inputs) const {
    std::vector<bool> is_given(model_.inputs().size());
    for (const auto& item : inputs) {
      const size_t index = model_.input_index(name_in(item.first, "input"));
      is_given[index] = true;
      if (std::ranges::count(feeds_, index, &Feed::index) == 0) {
        throw Error(ErrorKind::invalid_argument,
                    "input \"" + model_.inputs()[index].name +
                        "\" is paired with an output: restore the state to give it a value");
      }
    }
    std::string missing;
    for (const Feed& feed : feeds_) {
      if (!is_given[feed.index]) missing += (missing.empty() ? "\"" : ", \"") + model_.inputs()[feed.index].name + '"';
    }
    throw Error(ErrorKind::invalid_argument, "missing inputs: " + missing);
  }

  std::vector<Feed>& feeds_;
  const Model& model_;
  std::map<size_t, nb::object> targets_;
};

void NamedSession::list_ports() {
  const Turn turn(*this);
  for (const Port& port : turn->model().inputs()) feeds_.push_back({feeds_.size(), nb::cast(port.name)});
  results_.resize(turn->model().outputs().size());
  std::iota(results_.begin(), results_.end(), 0);
}

nb::list NamedSession::run(const Request& request) {
  Loan loan(*this);
  const bool wants_all = request.outputs.is_none();
  const std::vector<size_t> named = wants_all ? std::vector<size_t>() : output_indices(loan->model(), request.outputs);
  loan.bind_inputs(request.inputs, request.converts_lists);
  if (request.out) loan.bind_outputs(nb::cast<nb::dict>(request.out));
  run_interruptibly(*loan, request.stop);

  const std::vector<size_t>& wanted = wants_all ? results_ : named;
  auto outputs = nb::steal<nb::list>(PyList_New(std::ssize(wanted)));
  if (!outputs.is_valid()) throw nb::python_error();
  for (Py_ssize_t i = 0; i < std::ssize(wanted); ++i) {
    const bool is_state = !wants_all && !std::ranges::binary_search(results_, wanted[i]);
    nb::object array = loan.target(wanted[i]);
    if (!array) array = (is_state ? copied_array : shared_array)(loan->output(wanted[i]));
    PyList_SetItem(outputs.ptr(), i, array.release().ptr());
  }
  return outputs;
}

BackgroundRun NamedSession::run_async(const nb::dict& inputs, nb::handle outputs, std::optional<double> timeout) {
  const Loan loan(*this);
  std::vector<size_t> wanted = outputs.is_none() ? results_ : output_indices(loan->model(), outputs);
  for (const size_t index : wanted) {
    if (std::ranges::binary_search(results_, index)) continue;
    throw Error(ErrorKind::invalid_argument, "output \"" + loan->model().outputs()[index].name +
                                                 "\" is paired with an input: save the state to read it");
  }
  loan.bind_inputs(inputs);
  std::vector<nb::object> arrays;
  for (Feed& feed : feeds_) {
    feed.dense = Tensor();  // the run keeps this binding, so the next array needs another
    arrays.push_back(feed.array);
  }
  return {loan.unlocked(&Session::run_async, deadline_of(timeout)), std::move(arrays), std::move(wanted)};
}

std::vector<StepProfile> NamedSession::profile(const nb::dict& inputs, int runs) {
  const Loan loan(*this);
  loan.bind_inputs(inputs);
  return loan.unlocked(&Session::profile, runs);
}

void NamedSession::pair(const std::string& input, const std::string& output, nb::handle initial) {
  const Turn turn(*this);
  const size_t input_index = turn->model().input_index(input);
  const size_t output_index = turn->model().output_index(output);
  const BorrowedArray first = for_port("input", turn->model().inputs()[input_index],
                                       [&] { return initial.is_none() ? BorrowedArray() : borrow_array(initial); });
  turn.unlocked([&](Session& session) { session.pair(input_index, output_index, first.tensor); });
  std::erase_if(feeds_, [&](const Feed& feed) { return feed.index == input_index; });
  std::erase(results_, output_index);
}

BackgroundRun::~BackgroundRun() {
  const nb::gil_scoped_release released;
  run_.reset();
}

bool BackgroundRun::wait(std::optional<double> timeout) const {
  constexpr double between_signal_checks = 0.05;
  for (double left = std::max(0.0, timeout.value_or(std::numeric_limits<double>::infinity()));;
       left -= between_signal_checks) {
    {
      const nb::gil_scoped_release released;
      if (run_->wait_for(std::chrono::duration<double>(std::min(left, between_signal_checks)))) return true;
    }
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (left <= between_signal_checks) return false;
  }
}

nb::list BackgroundRun::result() const {
  wait(std::nullopt);
  const std::vector<Tensor>& tensors = run_->wait();
  nb::list arrays;
  for (const size_t index : outputs_) arrays.append(shared_array(tensors[index]));
  return arrays;
}

}  // namespace tercel::python

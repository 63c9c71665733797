#pragma once

#include <vector>

#include "shared_session.hpp"

namespace tercel::python {

// A run on a thread of the library's. It holds the arrays that the run reads.
class BackgroundRun {
 public:
  BackgroundRun(PendingRun run, std::vector<nb::object> inputs, std::vector<size_t> outputs)
      : inputs_(std::move(inputs)), outputs_(std::move(outputs)), run_(std::move(run)) {}
  BackgroundRun(BackgroundRun&& other) = default;
  ~BackgroundRun();

  bool wait(std::optional<double> timeout) const;
  nb::list result() const;
  void cancel() const { run_->cancel(); }

 private:
  std::vector<nb::object> inputs_;
  std::vector<size_t> outputs_;
  std::optional<PendingRun> run_;
};

// A session whose runs take their inputs by name, and read them in place.
class NamedSession : public SharedSession {
 public:
  struct Request {
    const nb::dict& inputs;
    // Their names, or None for all that are not paired.
    nb::handle outputs;
    // Null, or a dictionary of the arrays that outputs are to be written to.
    nb::handle out;
    Stop stop;
    bool converts_lists = false;
  };

  NamedSession(const Model& model, const SessionOptions& options) : SharedSession(model, options) { list_ports(); }
  NamedSession(SharedSession& parent, const std::string& signature) : SharedSession(parent, signature) { list_ports(); }

  nb::list run(const Request& request);
  BackgroundRun run_async(const nb::dict& inputs, nb::handle outputs, std::optional<double> timeout);
  std::vector<StepProfile> profile(const nb::dict& inputs, int runs);
  void pair(const std::string& input, const std::string& output, nb::handle initial);

 private:
  // An input that each run is given.
  struct Feed {
    size_t index;
    nb::object name;
    // The binding, if that is dense: an array just like it only has to lend its memory. Between runs it dangles.
    Tensor dense;
    // Held during a run.
    nb::object array;
  };
  class Loan;

  void list_ports();

  // These leave out what is paired, and are touched only during a turn.
  std::vector<Feed> feeds_;
  std::vector<size_t> results_;
};

}  // namespace tercel::python

#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "arrays.hpp"

namespace tercel::python {

// Of a device or a precision. None leaves the choice to the environment.
using Name = std::optional<std::string>;

// A Session that Python threads may share: their calls take turns.
class SharedSession {
 public:
  SharedSession(const Model& model, const Name& device, int threads, const Name& precision);

  const Model& model() const { return session_.model(); }
  int threads() const { return session_.threads(); }
  std::string device_description() const { return session_.device_description(); }

  // Reads `inputs` in place and returns the named outputs, or for None all that are not paired.
  nb::list run(const nb::dict& inputs, nb::handle output_names);

  void pair(std::string_view input, std::string_view output, nb::handle initial);
  void reset_state() { Turn(*this)->reset_state(); }
  nb::dict save_state();
  void restore_state(const nb::dict& arrays);
  // It takes turns with this one, whose variables it shares.
  SharedSession signature(std::string_view name);

  // The sole use of the session, for as long as this lives.
  class Turn {
   public:
    // Waits without the GIL, which the thread whose turn it is may need.
    explicit Turn(SharedSession& shared);
    Session* operator->() const { return session_; }
    // Other Python threads go on meanwhile.
    void run() const;

   private:
    std::unique_lock<std::mutex> lock_;
    Session* session_;
  };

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

  SharedSession(Session session, std::shared_ptr<std::mutex> mutex);
  void bind(Feed& feed, nb::handle value);
  [[noreturn]] void reject_names(const nb::dict& inputs) const;

  std::shared_ptr<std::mutex> mutex_;
  Session session_;
  // These leave out what is paired, and are touched only during a turn.
  std::vector<Feed> feeds_;
  std::vector<size_t> results_;
};

// Calls `work`. An Error from it gains the input's name.
template <class Work>
auto for_input(const Port& input, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error(error.kind(), "input \"" + input.name + "\": " + error.what());
  }
}

}  // namespace tercel::python

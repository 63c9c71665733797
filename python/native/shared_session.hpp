#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "arrays.hpp"

namespace tercel::python {

// A Session that Python threads may share: their calls take turns.
class SharedSession {
 public:
  SharedSession(const Model& model, const std::optional<std::string>& device, int threads);

  const Model& model() const { return session_.model(); }
  int threads() const { return session_.threads(); }
  std::string device_description() const { return session_.device_description(); }

  // Reads `inputs` in place and returns the named outputs, or all of them, without a copy.
  nb::list run(const nb::dict& inputs, const std::optional<std::vector<std::string>>& output_names);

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
  std::mutex mutex_;
  Session session_;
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

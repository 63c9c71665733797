#include "differential/check_graph.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <tuple>

#include "base/error.hpp"
#include "differential/guarded_tensor.hpp"
#include "runtime/internals.hpp"

namespace tercel::test {
namespace {

// Prints a text if the process faults while this lives, which GoogleTest's traces do not.
class LastWords {
 public:
  explicit LastWords(const std::string& words) {
    current = &words;
    const struct sigaction action = {{say}};
    sigaction(SIGSEGV, &action, &previous);
  }
  ~LastWords() { sigaction(SIGSEGV, &previous, nullptr); }

 private:
  // On return the fault recurs, and meets the earlier handler.
  static void say(int /*signal*/) {
    std::ignore = write(STDERR_FILENO, current->data(), current->size());
    sigaction(SIGSEGV, &previous, nullptr);
  }

  static inline const std::string* current = nullptr;
  static inline struct sigaction previous = {};
};

std::string steps_of(Session& session) {
  std::string steps = "in the steps\n";
  for (const StepProfile& step : session.profile(1))
    steps += text("  ", step.node, " on ", step.device, ": ", step.kernel, step.shape, "\n");
  return steps;
}

void check_session(const std::string& name, Session session, const Device& device, Sketch& sketch,
                   const std::vector<Tensor>& expected, double tolerance) {
  const auto any_side = [&] { return !device.is_host() && sketch.random().one_in(2) ? device : Device::cpu(); };
  std::string strides;
  for (size_t i = 0; i < sketch.samples().size(); ++i) {
    const GuardedTensor input(sketch.samples()[i], sketch.random(), any_side());
    input.freeze(sketch.samples()[i]);
    session.bind_input(i, input.tensor());
    strides += text(" input", i, input.tensor().desc().strides);
  }
  std::vector<GuardedTensor> outputs;
  for (size_t i = 0; i < expected.size(); ++i) {
    outputs.emplace_back(expected[i], sketch.random(), any_side());
    if (sketch.random().one_in(4)) continue;
    session.bind_output(i, outputs[i].tensor());
    strides += text(" output", i, outputs[i].tensor().desc().strides);
  }
  const std::string setting = text(name, " on ", session.device_description(), " with ", session.threads(),
                                   " threads and the strides", strides, "\n", sketch.listing());
  SCOPED_TRACE(setting);
  const LastWords last_words(setting);
  for (const char* run : {"first", "poisoned"}) {
    session.run();
    for (size_t i = 0; i < expected.size(); ++i) {
      ASSERT_TRUE(agree(session.output(i), expected[i], tolerance))
          << "output" << i << ", " << run << " run, " << steps_of(session);
      ASSERT_TRUE(outputs[i].wipe()) << "a write strayed from output" << i << " " << steps_of(session);
    }
    RuntimeInternals::poison(session);
  }
}

}  // namespace

void check_graph(const std::string& name, Sketch& sketch, const Settings& settings, double tolerance) {
  const Model model = sketch.model();
  const std::vector<Tensor> expected = with_place(
      [&] { return sketch.listing(); }, [&] { return outputs_of(model, sketch.samples(), Device::reference()); });
  for (const SessionOptions& options : settings(model, sketch.random())) {
    if (testing::Test::HasFailure()) break;
    with_place([&] { return sketch.listing(); },
               [&] { check_session(name, Session(model, options), options.device, sketch, expected, tolerance); });
  }
}

}  // namespace tercel::test

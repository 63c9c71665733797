// Random graphs give the same results as on the reference on the CPU backend, or else on TERCEL_TEST_DEVICE.
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string>
#include <tuple>

#include "base/error.hpp"
#include "differential/guarded_tensor.hpp"
#include "differential/random_graph.hpp"
#include "runtime/variant.hpp"
#include "support/devices.hpp"
#include "support/driver.hpp"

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

void check_session(Session session, const Device& device, Sketch& sketch, const std::vector<Tensor>& expected,
                   double tolerance) {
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
  const std::string setting =
      text(testing::UnitTest::GetInstance()->current_test_info()->name(), " on ", session.device_description(),
           " with ", session.threads(), " threads and the strides", strides, "\n", sketch.listing());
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

int setting(const char* name, int otherwise) {
  const char* value = std::getenv(name);
  return value == nullptr ? otherwise : std::stoi(value);
}

// In multiplies and bytes.
int64_t work_of(Session session) {
  int64_t work = 0;
  for (const StepProfile& step : session.profile(1)) work += step.multiplies + step.bytes;
  return work;
}

using Case = std::tuple<std::string, int>;

using Settings = std::function<std::vector<SessionOptions>(const Model& model, Random& random)>;

// On OpenCL the first session's plan is specialised, and the second's, for other strides, is not.
Settings thread_counts(Precision precision) {
  return [precision](const Model& /*model*/, Random& random) {
    const Device device = opencl_device().value_or(Device::cpu());
    std::vector<SessionOptions> settings;
    for (const int threads : {1, 2, setting("TERCEL_TEST_THREADS", random.one_in(4) ? 8 : 3)}) {
      if (threads <= 2 || device.is_host()) settings.push_back({device, threads, precision});
    }
    return settings;
  };
}

std::vector<SessionOptions> random_pins(const Model& model, Random& random) {
  std::vector devices{Device::cpu(), Device::reference()};
  if (opencl_device()) {
    // It is destroyed at exit, as a user's may be.
    static const Device apart = without_shared_memory(*opencl_device());
    devices.insert(devices.end(), {*opencl_device(), apart});
  }
  SessionOptions options{random.pick(devices), 2, Precision::exact};
  for (const Operation& operation : program_of(model).operations)
    options.pins.emplace(operation.name, random.pick(devices));
  return {options};
}

void check_case(const Case& which, const Settings& settings, double tolerance) {
  const auto& [family, seed] = which;
  Sketch sketch(seed);
  draw_graph(family, sketch);
  if (const int most = setting("TERCEL_TEST_MOST_WORK", 0); most > 0 && work_of(sketch.session()) > most) GTEST_SKIP();
  const Model model = sketch.model();
  const std::vector<Tensor> expected = with_place(
      [&] { return sketch.listing(); }, [&] { return outputs_of(model, sketch.samples(), Device::reference()); });
  for (const SessionOptions& options : settings(model, sketch.random())) {
    if (testing::Test::HasFailure()) break;
    with_place([&] { return sketch.listing(); },
               [&] { check_session(Session(model, options), options.device, sketch, expected, tolerance); });
  }
}

using Differential = testing::TestWithParam<Case>;
using Rounded = testing::TestWithParam<Case>;
using Placed = testing::TestWithParam<Case>;

TEST_P(Differential, AgreesWithReference) { check_case(GetParam(), thread_counts(Precision::exact), exact_tolerance); }

TEST_P(Placed, AgreesWithReference) { check_case(GetParam(), random_pins, exact_tolerance); }

TEST_P(Rounded, AgreesWithReference) {
  // The documented limit is for the mean error. This is for the worst element of a tile of Winograd's.
  check_case(GetParam(), thread_counts(Precision::fast), 5e-2);
}

std::string name_of(const testing::TestParamInfo<Case>& test) {
  return text(std::get<0>(test.param), "_", std::get<1>(test.param));
}

auto seeds(int usual_count = 150) {
  const int first = setting("TERCEL_TEST_FIRST_SEED", 0);
  return testing::Range(first, first + setting("TERCEL_TEST_SEEDS", usual_count));
}

INSTANTIATE_TEST_SUITE_P(, Differential, testing::Combine(testing::ValuesIn(graph_families()), seeds()), name_of);
// Families of many small operations.
INSTANTIATE_TEST_SUITE_P(, Placed,
                         testing::Combine(testing::Values("images", "quantized_images", "signals", "arrays", "exact",
                                                          "spelt_out_attention"),
                                          seeds(50)),
                         name_of);
// The families of products, in which nothing jumps when an input moves a little.
INSTANTIATE_TEST_SUITE_P(Fast, Rounded,
                         testing::Combine(testing::Values("layer", "winograd", "deep_chains", "dilated_signals",
                                                          "attention", "short_weights"),
                                          seeds()),
                         name_of);

}  // namespace
}  // namespace tercel::test

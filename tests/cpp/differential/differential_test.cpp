// Random graphs give the same results as on the reference on the CPU backend, or else on TERCEL_TEST_DEVICE.
#include <gtest/gtest.h>

#include <cstdlib>
#include <string>
#include <tuple>

#include "base/error.hpp"
#include "differential/check_graph.hpp"
#include "differential/random_graph.hpp"
#include "runtime/variant.hpp"
#include "support/devices.hpp"
#include "support/driver.hpp"

namespace tercel::test {
namespace {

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
  check_graph(testing::UnitTest::GetInstance()->current_test_info()->name(), sketch, settings, tolerance);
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

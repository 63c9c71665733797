// Lists of devices, pins, the report, custom backends and "auto". Random placements are among the differential tests.
#include <gtest/gtest.h>

#include <atomic>
#include <filesystem>
#include <limits>
#include <thread>

#include "backends/opencl/context.hpp"
#include "base/error.hpp"
#include "plan/split_search.hpp"
#include "plan/team.hpp"
#include "support/devices.hpp"
#include "support/driver.hpp"
#include "support/errors.hpp"
#include "support/folder.hpp"
#include "support/networks.hpp"
#include "tensor/buffer.hpp"
#include "tercel/backend.hpp"
#include "unit/allocation_counter.hpp"

namespace tercel::test {
namespace {

using namespace std::chrono_literals;

// Takes each map that only negates, which it may be told to be slow at.
struct Negator final : CustomBackend {
  std::function<void()> on_run = [] {};
  mutable std::atomic<int> runs = 0;

  std::string name() const override { return "negator"; }
  std::string refusal(const BackendNode& node) const override {
    return node.primitive == "map" && node.expression.size() == 2 && node.expression[1].op == "negate" ? ""
                                                                                                       : "not mine";
  }
  Kernel compile(const BackendNode& node) const override {
    return [this, count = Dims(node.output.shape).count()](std::span<const void* const> inputs, void* output) {
      ++runs;
      on_run();
      const auto* x = static_cast<const float*>(inputs[0]);
      std::transform(x, x + count, static_cast<float*>(output), std::negate());
    };
  }
};

// softmax(-softmax(x) transposed), whose operations are %1 to %4.
struct Negating : Sketch {
  Negating() {
    const auto add_softmax = [&](Slot x) { return call("Softmax", [](Value v) { return softmax(v, 1); }, x); };
    const Slot turned = call("Transpose", [](Value v) { return transpose(v, {1, 0}); }, add_softmax(input({3, 5})));
    output(add_softmax(call("Neg", [](Value v) { return -v; }, turned)));
  }
};

// Runs, checks the result, and gives a line for each row of the report.
std::string report_of(const Sketch& sketch, const SessionOptions& options) {
  Session session(sketch.model(), options);
  session.bind_input(0, sketch.samples()[0]);
  session.run();
  EXPECT_TRUE(agree(session.output(0), outputs_of(sketch.model(), sketch.samples(), Device::reference())[0]));
  std::string report;
  for (const NodePlacement& row : session.placement())
    report += text(row.op, " on ", row.device, row.reason.empty() ? "" : ": ", row.reason, '\n');
  return report;
}

testing::AssertionResult holds(const std::string& report, const std::string& words) {
  return report.find(words) != std::string::npos ? testing::AssertionSuccess() : testing::AssertionFailure() << report;
}

TEST(DeviceList, IsNamed) {
  EXPECT_EQ(Device::named("reference,cpu,reference").name(), "reference,cpu");
  EXPECT_EQ(Device::named("reference,cpu"), Device::named("reference,cpu"));
  EXPECT_EQ(Device::named("cpu,cpu"), Device::cpu());
  EXPECT_TRUE(Device::named("auto").is_host());
  EXPECT_TRUE(fails_with("\"\" is not one of", [] { Device::named("cpu,"); }));
  EXPECT_TRUE(fails_with("auto cannot be part", [] { Device::named("auto,cpu"); }));
  EXPECT_TRUE(fails_with("single device", [] { Device::named("auto:cpu,reference"); }));
  EXPECT_TRUE(fails_with("single device", [] { Device::named("auto:auto"); }));
  EXPECT_TRUE(fails_with("cannot be empty", [] { Device::first_of({}); }));
  EXPECT_TRUE(fails_with("/none.so", [] { Device::named("plugin:/none.so"); }, ErrorKind::device));
  EXPECT_TRUE(fails_with("is no plug-in", [] { Device::named("plugin:libm.so.6"); }, ErrorKind::device));
}

TEST(DeviceList, PassesOnWhatOneRefusesAndSaysWhy) {
  const Device negator = Device::from_backend(std::make_shared<Negator>());
  const std::string report = report_of(Negating(), {Device::first_of({negator, Device::cpu()})});
  EXPECT_TRUE(holds(report, "Softmax on cpu: negator: not mine\n"));
  EXPECT_TRUE(holds(report, "Neg on negator\n"));
  EXPECT_TRUE(fails_with(
      "\"%1\": no device can run it (negator: not mine)", [&] { report_of(Negating(), {negator}); },
      ErrorKind::unsupported));
}

TEST(DeviceList, AllocatesNothingOnAKnownShape) {
  Session session =
      Negating().session(Device::first_of({Device::from_backend(std::make_shared<Negator>()), Device::cpu()}));
  session.run();
  const int64_t before = allocations_so_far();
  session.run();
  EXPECT_EQ(allocations_so_far(), before);
}

TEST(CustomBackend, FailsWithTheNodesName) {
  const auto backend = std::make_shared<Negator>();
  backend->on_run = [] { throw std::runtime_error("overheated"); };
  Session session = Negating().session(Device::first_of({Device::from_backend(backend), Device::cpu()}));
  EXPECT_TRUE(fails_with("\"%3\": the backend's kernel failed: overheated", [&] { session.run(); }));
  backend->on_run = [] {};
  EXPECT_NO_THROW(session.run());
}

TEST(Pin, GoesByNameBeforeTypeAndFallsBackOnTheList) {
  const Device negator = Device::from_backend(std::make_shared<Negator>());
  const std::string report =
      report_of(Negating(), {.device = Device::cpu(), .pins = {{"Softmax", Device::reference()}, {"%4", negator}}});
  EXPECT_TRUE(holds(report, "Softmax on reference\n"));
  EXPECT_TRUE(holds(report, "Neg on cpu\n"));
  EXPECT_TRUE(holds(report, "Softmax on cpu: negator: not mine\n"));
}

TEST(Pin, KeepsItsNodeFromBeingFused) {
  Sketch sketch;
  sketch.output(sketch.call("Neg", [](Value v) { return -v; }, conv(sketch, sketch.input({1, 6, 6, 4}), 4, 3)));
  EXPECT_FALSE(holds(report_of(sketch, {Device::cpu()}), "Neg"));
  const Device negator = Device::from_backend(std::make_shared<Negator>());
  EXPECT_TRUE(holds(report_of(sketch, {.device = Device::cpu(), .pins = {{"Neg", negator}}}), "Neg on negator\n"));
}

TEST(Pin, MustMakeSense) {
  const auto pin = [](const char* what, const char* device) {
    return [=] { Session(Negating().model(), {.pins = {{what, Device::named(device)}}}); };
  };
  EXPECT_TRUE(fails_with("the model's types are Neg, Softmax, Transpose", pin("Conv", "cpu")));
  EXPECT_TRUE(fails_with("single device", pin("Neg", "cpu,reference")));
  EXPECT_TRUE(fails_with("single device", pin("Neg", "auto")));
}

class Auto : public testing::Test {
 protected:
  CacheFolder cache_;
};

TEST_F(Auto, LeavesOutASlowDeviceAndMeasuresOnce) {
  const auto backend = std::make_shared<Negator>();
  backend->on_run = [] { std::this_thread::sleep_for(25ms); };
  const Device device = Device::fastest_with(Device::from_backend(backend));
  Session unmeasured = Negating().session(device);
  unmeasured.prepare();
  EXPECT_TRUE(holds(unmeasured.placement().at(0).reason, "not measured"));

  const std::string report = report_of(Negating(), {device});
  EXPECT_TRUE(holds(report, "Neg on cpu: measured "));
  EXPECT_FALSE(std::filesystem::is_empty(cache_.path()));
  EXPECT_GT(backend->runs.exchange(0), 0);
  EXPECT_EQ(report_of(Negating(), {device}), report);
  EXPECT_EQ(backend->runs, 0);
}

// Node i > 0 adds the values that `inputs[i - 1]` names, and the last is the output.
struct Priced {
  explicit Priced(const std::vector<std::vector<NodeId>>& inputs) {
    graph.add({Input{}, DType::float32, {1}});
    for (const auto& own : inputs) graph.add({Map{}, DType::float32, {1}, own});
    graph.outputs = {graph.size() - 1};
    costs.issues.resize(graph.size());
    host.resize(graph.size());
    host[0] = Team::nobody;
  }
  Graph graph;
  Costs costs{.per_transfer = 1};
  std::vector<int> host;
};

TEST(SplitSearch, FindsTheBestTurnsOnAnyChain) {
  constexpr int length = 7;
  Random random(0);
  for (int round = 0; round < 50; ++round) {
    Priced chain({{0}, {1}, {2}, {3}, {4}, {5}, {6}});
    for (auto& side : chain.costs.nodes) {
      for (side = {0}; side.size() <= length;) side.push_back(random.real(0, 4));
    }
    double least = std::numeric_limits<double>::infinity();
    for (unsigned bits = 0; bits < 1U << length; ++bits) {
      std::vector members = chain.host;
      for (int id = 1; id <= length; ++id) members[id] = static_cast<int>(bits >> (id - 1) & 1U);
      least = std::min(least, estimate_seconds(chain.graph, chain.costs, members));
    }
    EXPECT_NEAR(estimate_seconds(chain.graph, chain.costs, split_in_turns(chain.graph, chain.costs, chain.host)), least,
                1e-9);
  }
}

TEST(SplitSearch, RunsTwoTowersAtOnce) {
  Priced towers({{0}, {0}, {1}, {2}, {3, 4}});
  towers.costs.nodes = {{{0, 10, 10, 10, 10, 1}, {0, 11, 11, 11, 11, 1}}};
  EXPECT_EQ(split_in_turns(towers.graph, towers.costs, towers.host), towers.host);
  const std::vector members = move_branches(towers.graph, towers.costs, towers.host);
  EXPECT_EQ(members, (std::vector{Team::nobody, 1, 0, 1, 0, 0}));
  EXPECT_EQ(estimate_seconds(towers.graph, towers.costs, members), 1 + 22 + 1 + 1);
}

class OpenClPlacement : public Auto {
 protected:
  void SetUp() override {
    if (!opencl_device()) GTEST_SKIP() << "TERCEL_TEST_DEVICE is not set";
  }

  // Launches fail from the second on.
  using Failure = DriverPatch<&opencl::Api::clEnqueueNDRangeKernel>;
  static Failure failure() {
    static std::atomic<int> launches;
    launches = 0;
    return Failure(
        [](auto... arguments) { return ++launches > 1 ? CL_OUT_OF_RESOURCES : Failure::original(arguments...); });
  }
};

TEST_F(OpenClPlacement, LeavesAHostFunctionToTheCpu) {
  Sketch sketch;
  const auto function = std::make_shared<Custom::Function>(
      [](std::span<const Array> inputs, const Array& output) { copy_elements(inputs[0], output); });
  const auto on_host = [&](Value x) { return x.builder().add(Custom{function}, x.type(), x.shape(), std::array{x}); };
  const auto negate = [&](Slot x) { return sketch.call("Neg", [](Value v) { return -v; }, x); };
  sketch.output(
      negate(sketch.call("Mine", on_host, sketch.joined({negate(sketch.input({9})), sketch.weights({2}, 1)}, 0))));
  const std::string name(opencl_device()->name());
  EXPECT_EQ(report_of(sketch, {Device::first_of({*opencl_device(), Device::cpu()})}),
            text("Neg on ", name, "\nconcat on ", name, "\nMine on cpu: ", name,
                 ": OpenCL has no kernel for custom\nNeg on ", name, '\n'));
}

TEST_F(OpenClPlacement, MapsWhereMemoryIsSharedAndCopiesElsewhere) {
  static int maps = 0;
  using Patch = DriverPatch<&opencl::Api::clEnqueueMapBuffer>;
  const auto maps_on = [&](const Device& device) {
    Session session(Negating().model(), {.device = Device::cpu(), .pins = {{"Neg", device}}});
    session.bind_input(0, Negating().samples()[0]);
    const Patch counting([](auto... arguments) { return ++maps, Patch::original(arguments...); });
    session.run();
    return std::exchange(maps, 0);
  };
  EXPECT_EQ(maps_on(without_shared_memory(*opencl_device())), 0);
  if (!static_cast<opencl::Context*>(TensorInternals::accelerator(*opencl_device()))->properties().is_gpu) {
    EXPECT_EQ(maps_on(*opencl_device()), 2);
  }
}

TEST_F(OpenClPlacement, AFailureInMidRunIsAnErrorAndNoMore) {
  const Negating sketch;
  const Tensor expected = outputs_of(sketch.model(), sketch.samples(), Device::reference())[0];
  for (const Device& device : {*opencl_device(), Device::cpu()}) {
    // The CPU's turn keeps the two from being one launch.
    Session session(sketch.model(),
                    {.device = device, .pins = {{"Softmax", *opencl_device()}, {"Neg", Device::cpu()}}});
    session.bind_input(0, sketch.samples()[0]);
    {
      const Failure failing = failure();
      EXPECT_TRUE(fails_with("out of resources", [&] { session.run(); }, ErrorKind::device));
      EXPECT_TRUE(fails_with("out of resources", [&] { session.run_async().wait(); }, ErrorKind::device));
      EXPECT_TRUE(agree(outputs_of(sketch.model(), sketch.samples(), Device::cpu())[0], expected));
    }
    session.run();
    EXPECT_TRUE(agree(session.output(0), expected));
  }
}

TEST_F(OpenClPlacement, AutoKeepsToTheCpuIfTheTrialFails) {
  Sketch sketch;
  sketch.output(conv(sketch, conv(sketch, sketch.input({1, 64, 64, 32}), 32, 1), 32, 3));
  const Failure failing = failure();
  const std::string report = report_of(sketch, {Device::fastest_with(*opencl_device())});
  EXPECT_TRUE(holds(report, text("on cpu: the trial of ", opencl_device()->name(), " failed")));
}

}  // namespace
}  // namespace tercel::test

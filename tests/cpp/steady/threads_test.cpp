// Many threads at once. ThreadSanitizer sees what the results cannot show.
#include <gtest/gtest.h>

#include <array>
#include <future>

#include "steady/shared_models.hpp"
#include "support/networks.hpp"
#include "tercel/tercel.h"

namespace tercel::test {
namespace {

TEST(ManyThreads, LoadAndRunTheirOwnModels) {
  on_eight_threads([](int thread) { SharedModels(2).exercise(thread, 16); });
}

TEST(ManyThreads, ShareModelsWithMoreShapesThanTheCacheHolds) {
  const SharedModels models(80);
  on_eight_threads([&](int thread) { models.exercise(thread, 200); });
}

TEST(ManyThreads, PlanAndPackOneNetworkAtOnceAndCompeteForThePool) {
  for (const Network network : {mobile_net, u_net}) {
    Sketch sketch;
    sketch.output(network(sketch, sketch.input({1, 8, 8, 3})));
    std::vector<Tensor> inputs;
    std::vector<Tensor> expected;
    for (const int64_t side : {8, 16, 96}) {
      inputs.push_back(random_tensor(sketch.random(), {1, side, 48, 3}));
      expected.push_back(outputs_of(sketch.model(), {inputs.back()}, Device::cpu())[0]);
    }
    // The two have their own plans, but the same constants.
    const std::array models{sketch.model(), sketch.model()};
    on_eight_threads([&](int thread) {
      Session session(models[thread % 2], {Device::cpu(), 1 + thread % 3});
      for (int run = thread; run < thread + 9; ++run) {
        session.bind_input(0, inputs[run % 3]);
        session.run();
        EXPECT_TRUE(agree(session.output(0), expected[run % 3]));
      }
    });
  }
}

TEST(ManyThreads, MakeVariantsOfAModelWhileOthersRunIt) {
  const SampleFile file = tflite_samples()[0];
  Session alone = file.session(file.model(), {Device::cpu(), 1});
  const Numbers expected = result_of(alone, sample_input(5));
  const Model model = file.model();
  on_eight_threads([&](int thread) {
    const Model own = thread % 3 == 0 ? model : thread % 3 == 1 ? model.resizable() : model.with_outputs(std::array{3});
    Session session(own, {Device::named(thread % 2 == 0 ? "cpu" : "cpu,reference"), 1});
    EXPECT_EQ(result_of(session, sample_input(5)), expected);
    EXPECT_FALSE(session.profile(1).empty());
  });
}

TEST(ManyThreads, HandASessionOn) {
  for (const SampleFile& file : sample_files()) {
    const auto elsewhere = [](const auto& work) { return std::async(std::launch::async, work).get(); };
    Session session = elsewhere([&] { return file.session(file.model(), {Device::cpu(), 2}); });
    const Numbers first = elsewhere([&] { return result_of(session, sample_input(5)); });
    EXPECT_EQ(result_of(session, sample_input(5)), first) << file;
    elsewhere([&] { const Session last = std::move(session); });
  }
}

TEST(ManyThreads, EachHaveTheirOwnLastError) {
  on_eight_threads([](int thread) {
    const std::string name = "device" + std::to_string(thread);
    for (int round = 0; round < 20; ++round) {
      tercel_device* device = nullptr;
      EXPECT_EQ(tercel_device_named(name.c_str(), &device), TERCEL_INVALID_ARGUMENT);
      EXPECT_NE(std::string(tercel_last_error()).find(name), std::string::npos);
    }
  });
}

}  // namespace
}  // namespace tercel::test

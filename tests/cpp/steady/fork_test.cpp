// A child can use what its parent had made, whatever the parent's other threads were doing.
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <optional>
#include <thread>

#include "steady/child.hpp"
#include "steady/shared_models.hpp"
#include "support/errors.hpp"
#include "support/networks.hpp"

namespace tercel::test {
namespace {

// Holds the first thread that passes after `arm`, until `release`.
class Trap {
 public:
  void arm() { is_armed_ = true; }
  void pass() {
    if (!is_armed_.exchange(false)) return;
    caught_.set_value();
    released_.get_future().wait();
  }
  void await_catch() { caught_.get_future().wait(); }
  void release() { released_.set_value(); }

 private:
  std::atomic<bool> is_armed_ = false;
  std::promise<void> caught_;
  std::promise<void> released_;
};

// Forks while another thread's first run of `sketch` is in the trap.
void expect_both_to_run(const Sketch& sketch, Trap& trap, const Numbers& expected) {
  const Model model = sketch.model();
  const auto check = [&] { EXPECT_EQ(values_of(outputs_of(model, sketch.samples(), Device::cpu())[0]), expected); };
  trap.arm();
  const std::jthread other(check);
  trap.await_catch();
  EXPECT_EQ(status_in_child(check), 0);
  trap.release();
}

TEST(Fork, LeavesTheChildAPoolOfItsOwn) {
  Sketch sketch;
  sketch.output(res_net(sketch, sketch.input({1, 96, 96, 3})));
  Session session = sketch.session(Device::cpu(), 3);
  const Numbers expected = result_of(session, sketch.samples()[0]);
  const auto check = [&] {
    EXPECT_EQ(result_of(session, sketch.samples()[0]), expected);
    EXPECT_GE(std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}), 3);
  };
  EXPECT_EQ(status_in_child([&] {
              check();
              EXPECT_EQ(status_in_child(check), 0);
            }),
            0);
  check();
}

TEST(Fork, WhileAnotherThreadPlans) {
  Trap trap;
  Sketch sketch;
  const auto lower = [&](Value x) { return trap.pass(), x * 3; };
  sketch.output(sketch.call("thrice", lower, sketch.input(tensor_of({2}, {1, 2}))));
  expect_both_to_run(sketch, trap, {3, 6});
}

TEST(Fork, WhileAnotherThreadPacksAWeight) {
  Trap trap;
  Sketch sketch;
  const auto decode = [&](std::byte* elements) {
    trap.pass();
    std::fill_n(reinterpret_cast<float*>(elements), 2 * 64, 2);
  };
  sketch.output(sketch.call(
      "matmul", [](Value x, Value w) { return matmul(x, w); }, sketch.input(tensor_of({1, 2}, {1, 2})),
      sketch.constant(Constant::encoded(DType::float32, {2, 64}, decode))));
  expect_both_to_run(sketch, trap, Numbers(64, 6));
}

TEST(Fork, AfterAnAsynchronousRun) {
  const SampleFile file = tflite_samples().back();
  std::optional session = file.session(file.model(), {Device::cpu(), 1});
  session->bind_input(0, tensor_of({1, 4, 1, 4}, Numbers(16, 2)));
  session->run_async().wait();
  const auto check = [&] {
    EXPECT_EQ(values_of(session->run_async().wait()[0]), Numbers{4});
    session.reset();
  };
  EXPECT_EQ(status_in_child(check), 0);
  EXPECT_EQ(status_in_child([&] { session.reset(); }), 0);
  check();
}

TEST(Fork, DuringAnAsynchronousRun) {
  Trap trap;
  const SampleFile file = onnx_samples()[0];
  std::optional session = file.session(file.model(), {Device::cpu(), 1});
  const Numbers expected = result_of(*session, sample_input(5));
  trap.arm();
  std::optional run = session->run_async([&] { return trap.pass(), false; });
  trap.await_catch();
  EXPECT_EQ(status_in_child([&] {
              EXPECT_TRUE(fails_with("belongs to the parent", [&] { run->wait(); }));
              EXPECT_EQ(result_of(*session, sample_input(5)), expected);
              run.reset();
              session.reset();
            }),
            0);
  trap.release();
  EXPECT_EQ(values_of(run->wait()[0]), expected);
}

TEST(Fork, AtAnyMoment) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer's own allocator does not survive it";
#endif
  const SharedModels models(200);
  const auto churn = [&](const std::stop_token& stop, uint64_t seed) {
    while (!stop.stop_requested())
      seed % 3 == 0 ? SharedModels(1).exercise(seed, 4) : models.exercise(seed, 40), ++seed;
  };
  const std::jthread first(churn, 0);
  const std::jthread second(churn, 1'000'000);
  const std::jthread third(churn, 2'000'000);
  for (int round = 0; round < 60; ++round) {
    ASSERT_EQ(status_in_child([&] { models.exercise(round, 30), SharedModels(1).exercise(round, 4); }), 0) << round;
  }
}

}  // namespace
}  // namespace tercel::test

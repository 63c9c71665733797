// Runs that go on by themselves, and stopping any run.
#include <gtest/gtest.h>

#include <deque>
#include <future>
#include <optional>

#include "runtime/internals.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/sketch.hpp"

namespace tercel::test {
namespace {

using namespace std::chrono_literals;

constexpr double endless = 1e18;

// (rounds, x): x + rounds, by a loop.
Session looping(const Device& device, double count) {
  enum : uint8_t { rounds, x, total, round, sum, next, slot_count };
  const Operation add{
      "add", "Add", {sum}, {next}, [](Builder& /*builder*/, auto in) { return std::vector{in[0] + 1}; }};
  Operation loop{"loop", "Loop", {rounds, no_slot, x}, {total}};
  loop.loop = std::make_shared<Loop>(Loop{{{round, sum}, {add}, {no_slot, next}}});
  Session session(RuntimeInternals::model_of({.inputs = {{"rounds", DType::int64}, {"x"}},
                                              .outputs = {{"total"}},
                                              .input_slots = {rounds, x},
                                              .output_slots = {total},
                                              .constants = std::vector<ConstantPtr>(slot_count),
                                              .operations = {loop}}),
                  {device, 1});
  session.bind_input("rounds", tensor_of({}, {count}, DType::int64));
  session.bind_input("x", tensor_of({1}, {0}));
  return session;
}

testing::AssertionResult is_cancelled(const std::function<void()>& work) {
  return fails_with("cancelled", work, ErrorKind::cancelled);
}

using Async = testing::TestWithParam<Device>;

TEST_P(Async, GivesEachRunItsOwnResult) {
  Sketch sketch;
  const Slot x = sketch.input({1});
  sketch.output(sketch.sum(x, x));
  Session session = sketch.session(GetParam());
  Random random(1);
  std::deque<std::pair<PendingRun, Numbers>> runs;
  for (int frame = 0; frame < 200 || !runs.empty(); ++frame) {
    if (frame < 200) {
      const int64_t length = random.between(1, 3);
      session.bind_input(0, tensor_of({length}, Numbers(length, frame)));
      session.bind_output(0, random.one_in(2) ? Tensor(GetParam(), {.shape = {length}}) : Tensor());
      runs.emplace_back(session.run_async(), Numbers(length, 2 * frame));
    }
    for (; !runs.empty() && random.one_in(2); runs.pop_front())
      ASSERT_EQ(values_of(runs.front().first.wait()[0]), runs.front().second);
  }
}

TEST_P(Async, KeepsTheOrderOfRunsWithState) {
  Sketch sketch;
  const Slot state = sketch.input({1});
  const Slot next = sketch.call("2s + x", [](Value s, Value x) { return s * 2 + x; }, state, sketch.input({1}));
  sketch.output(next);
  sketch.output(next);
  Session session = sketch.session(GetParam());
  session.pair(0, 0);
  std::vector<PendingRun> runs;
  std::vector<double> expected{0};
  for (int frame = 0; frame < 16; ++frame) {
    session.bind_input(1, tensor_of({1}, {frame % 3 + 1.0}));
    runs.push_back(session.run_async());
    expected.push_back(2 * expected.back() + frame % 3 + 1);
  }
  EXPECT_EQ(values_of(session.save_state().at("input0")), Numbers{expected.back()});
  for (size_t frame = 0; frame < runs.size(); ++frame) {
    EXPECT_TRUE(runs[frame].wait_for(0s));
    EXPECT_FALSE(runs[frame].wait()[0]);
    EXPECT_EQ(values_of(runs[frame].wait()[1]), Numbers{expected[frame + 1]});
  }
}

TEST_P(Async, CancelsAnEndlessLoopAndThoseBehindIt) {
  Session session = looping(GetParam(), endless);
  std::promise<void> begun;
  std::vector<PendingRun> runs;
  runs.push_back(session.run_async([&, checks = 0]() mutable {
    if (++checks == 20) begun.set_value();
    return false;
  }));
  while (runs.size() < 6) runs.push_back(session.run_async());
  begun.get_future().wait();
  EXPECT_FALSE(runs[0].wait_for(1ms));
  for (; !runs.empty(); runs.pop_back()) {
    runs.back().cancel();
    EXPECT_TRUE(is_cancelled([&] { runs.back().wait(); }));
  }
  session.bind_input("rounds", tensor_of({}, {3}, DType::int64));
  EXPECT_EQ(values_of(session.run_async().wait()[0]), Numbers{3});
}

TEST_P(Async, IsNotHeldUpByALaterRun) {
  Session session = looping(GetParam(), 2);
  const PendingRun first = session.run_async();
  session.bind_input("rounds", tensor_of({}, {endless}, DType::int64));
  const PendingRun second = session.run_async();
  EXPECT_EQ(values_of(first.wait()[0]), Numbers{2});
}

TEST_P(Async, EndsWithItsHandleOrItsSession) {
  std::optional session = looping(GetParam(), endless);
  std::ignore = session->run_async();
  const PendingRun run = session->run_async();
  session.reset();
  EXPECT_TRUE(is_cancelled([&] { run.wait(); }));
}

TEST_P(Async, ThrowsTheRunsErrorFromTheWait) {
  Session session = looping(GetParam(), 1);
  session.bind_input("x", Tensor());
  const PendingRun run = session.run_async();
  EXPECT_TRUE(fails_with("\"x\" has not been given", [&] { run.wait(); }));
}

TEST_P(Async, ABlockingRunStopsAtItsDeadlineAndKeepsItsState) {
  Session session = looping(GetParam(), endless);
  session.pair("x", "total", tensor_of({1}, {5}));
  EXPECT_TRUE(is_cancelled([&] { session.run(stop_after(10ms)); }));
  session.bind_input("rounds", tensor_of({}, {3}, DType::int64));
  session.run(stop_after(1h));
  EXPECT_EQ(values_of(session.output(0)), Numbers{8});
  const std::vector<NodePlacement> rows = session.placement();
  EXPECT_EQ(std::ranges::count(rows, "the host follows control flow", &NodePlacement::reason), 1);
}

INSTANTIATE_TEST_SUITE_P(, Async, testing::ValuesIn(all_devices()), name_of_test);

}  // namespace
}  // namespace tercel::test

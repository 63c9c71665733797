// What loops and state cost. Their results are compared with the peers' in tests/python.
#include <gtest/gtest.h>

#include <array>

#include "graph/ops.hpp"
#include "runtime/internals.hpp"
#include "support/sketch.hpp"
#include "unit/allocation_counter.hpp"

namespace tercel::test {
namespace {

// (rounds, x): x + step * rounds and the stack of all sums on the way. The loop carries the step, which is constant.
Model counting_model(int& replays) {
  enum : uint8_t { rounds, x, step, total, last_step, stack, round, sum, carried_step, next, slot_count };
  Operation add{"add", "Add", {sum, carried_step}, {next}, [&replays](Builder& /*builder*/, std::span<const Value> in) {
                  ++replays;
                  EXPECT_TRUE(in[1].is_constant());
                  return std::vector{in[0] + in[1]};
                }};
  Operation loop{"loop", "Loop", {rounds, no_slot, x, step}, {total, last_step, stack}};
  loop.loop = std::make_shared<Loop>(Loop{{{round, sum, carried_step}, {add}, {no_slot, next, carried_step, next}},
                                          {Constant::stored(DType::float32, {0}, {})}});
  Program program{.inputs = {{"rounds", DType::int64}, {"x"}},
                  .outputs = {{"total"}, {"stack"}},
                  .input_slots = {rounds, x},
                  .output_slots = {total, stack},
                  .constants = std::vector<ConstantPtr>(slot_count),
                  .operations = {loop}};
  const float two = 2;
  program.constants[step] = Constant::stored(DType::float32, {}, copy_bytes(std::as_bytes(std::span(&two, 1))));
  return RuntimeInternals::model_of(std::move(program));
}

TEST(Loop, PlansItsBodyOnceAndThenAllocatesNothing) {
  int replays = 0;
  Session session(counting_model(replays), {.threads = 1});
  session.bind_input("rounds", tensor_of({}, {10'000}, DType::int64));
  session.bind_input("x", tensor_of({2}, {0, 1}));
  session.run();
  // The first round has no stack yet.
  EXPECT_EQ(replays, 2);
  const int64_t before = allocations_so_far();
  session.run();
  EXPECT_EQ(allocations_so_far(), before);
  EXPECT_EQ(values_of(session.output("total")), (Numbers{20'000, 20'001}));
  Numbers sums;
  while (sums.size() < 20'000) sums.push_back(static_cast<double>(sums.size() + 2));
  EXPECT_EQ(values_of(session.output("stack")), sums);
}

TEST(Pair, TakesTurnsBetweenTwoStoragesAndCopiesNothing) {
  Sketch sketch;
  const Slot state = sketch.input({100});
  sketch.output(sketch.sum(state, sketch.input(tensor_of({1}, {1}))));
  Session session = sketch.session();
  session.pair(0, 0, tensor_of({100}, Numbers(100, 5)));
  EXPECT_EQ(session.profile(1).size(), 1);

  std::array<void*, 4> storages{};
  const int64_t before = allocations_so_far();
  for (void*& storage : storages) {
    session.run();
    storage = session.output(0).native_handle();
  }
  EXPECT_EQ(allocations_so_far(), before);
  EXPECT_NE(storages[0], storages[1]);
  EXPECT_EQ(storages, (std::array{storages[0], storages[1], storages[0], storages[1]}));
  EXPECT_EQ(values_of(session.output(0)), Numbers(100, 10));
}

}  // namespace
}  // namespace tercel::test

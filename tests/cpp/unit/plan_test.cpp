// What plans cost, and how sessions share them.
#include <gtest/gtest.h>

#include <array>
#include <cstring>

#include "plan/arena.hpp"
#include "support/errors.hpp"
#include "support/networks.hpp"

namespace tercel::test {
namespace {

size_t steps_of(const Sketch& sketch) { return sketch.session().profile(1).size(); }

MemoryUse memory_of(const Sketch& sketch) {
  Session session = sketch.session();
  session.prepare();
  return session.memory_use();
}

// Constant weights that add to `reads` whenever they are decoded.
Slot counted_weights(Sketch& sketch, const Dims& shape, int& reads) {
  const Tensor values = random_tensor(sketch.random(), shape, 0.01, 0.02);
  return sketch.constant(Constant::encoded(DType::float32, shape, [values, &reads](std::byte* elements) {
    ++reads;
    std::memcpy(elements, values.native_handle(), values.desc().storage_bytes());
  }));
}

TEST(Arena, BlocksThatAreLiveTogetherNeverOverlap) {
  Random random(0);
  for (int trial = 0; trial < 300; ++trial) {
    // With so many alive at once, the layout is made in another way.
    const bool is_crowded = trial % 10 == 0;
    std::vector<Lifetime> blocks(is_crowded ? 1000 : random.between(1, 40));
    for (int step = 0; step < std::ssize(blocks); ++step) {
      blocks[step] = {64 * random.between(is_crowded ? 0 : 1, 100), step,
                      step + (is_crowded ? random.below(300) : random.pick({0, 1, 1, 2, 10}))};
    }
    const ArenaLayout arena = lay_out_arena(blocks);
    int64_t peak_live = 0;
    for (size_t i = 0; i < blocks.size(); ++i) {
      const int64_t end = arena.offsets[i] + blocks[i].bytes;
      ASSERT_TRUE(arena.offsets[i] >= 0 && end <= arena.bytes) << "trial " << trial;
      int64_t live = blocks[i].bytes;
      for (size_t j = 0; j < i; ++j) {
        if (blocks[j].last < blocks[i].first) continue;
        live += blocks[j].bytes;
        if (blocks[i].bytes == 0 || blocks[j].bytes == 0) continue;
        ASSERT_TRUE(end <= arena.offsets[j] || arena.offsets[j] + blocks[j].bytes <= arena.offsets[i])
            << "trial " << trial;
      }
      peak_live = std::max(peak_live, live);
    }
    ASSERT_EQ(arena.peak_live, peak_live) << "trial " << trial;
    ASSERT_LE(arena.bytes, peak_live * 3 / 2) << "trial " << trial;
  }
}

TEST(Arena, IsWithinATenthOfWhatIsLiveAtOnce) {
  for (const Network network : {mobile_net, res_net, u_net}) {
    for (const int64_t side : {64, 224}) {
      Sketch sketch;
      sketch.output(network(sketch, sketch.input({1, side, side, 3})));
      const MemoryUse use = memory_of(sketch);
      EXPECT_GT(use.peak_live, 0);
      EXPECT_GE(use.arena, use.peak_live);
      EXPECT_LE(use.arena, use.peak_live * 11 / 10) << sketch.listing();
    }
  }
}

TEST(Arena, ElementwiseWorkOverwritesItsInput) {
  Sketch sketch;
  const Dims shape{1, 32, 32, 16};
  const auto centre = [](Value v) { return v - reduce(v, Reduction::mean, {1, 2}); };
  Slot x = conv(sketch, sketch.input(shape), 16, 1);
  for (int i = 0; i < 3; ++i) x = sketch.call("centre", centre, x);
  sketch.output(conv(sketch, x, 16, 1));
  EXPECT_LT(memory_of(sketch).arena, 2 * shape.count() * 4);
}

// The branches have a stride, so that they cannot be merged with their neighbours.
TEST(Plan, ASplitCostsNoStep) {
  for (const int axis : {0, 1, 3}) {
    Sketch sketch;
    const Slot x = conv(sketch, sketch.input({2, 8, 8, 3}), 32, 3, 2);
    const int64_t half = sketch.shape(x)[axis] / 2;
    for (const int64_t start : {int64_t{0}, half})
      sketch.output(conv(sketch, sketch.sliced(x, axis, start, half), 8, 3, 2));
    EXPECT_EQ(steps_of(sketch), 3U) << "axis " << axis;
  }
}

TEST(Plan, AConcatCostsNoStep) {
  for (const int axis : {0, 1, 3}) {
    Sketch sketch;
    const Slot x = sketch.input({1, 8, 8, 3});
    const Slot left = conv(sketch, x, 16, 3, 2);
    sketch.output(conv(sketch, sketch.joined({left, conv(sketch, x, 16, 5, 2)}, axis), 8, 3, 2));
    EXPECT_EQ(steps_of(sketch), 3U) << "axis " << axis;
  }
}

TEST(Plan, PaddingNormalisationActivationAndResidualJoinTheConvolution) {
  Sketch sketch;
  const auto block = [](Value x, Value weights, Value scale) {
    const Value padded = pad(x, {0, 1, 1, 0}, {0, 1, 1, 0}, 0.0);
    const Value y = convolve(padded, weights, {}, std::array<WindowAxis, 2>{}) * scale + scale;
    return y * apply(Op::sigmoid, y) + x;
  };
  sketch.output(sketch.call("block", block, sketch.input({1, 8, 8, 4}), sketch.weights({4, 3, 3, 4}, 36),
                            sketch.weights({4}, 1)));
  EXPECT_EQ(steps_of(sketch), 1U);
}

TEST(Plan, ANewShapeReadsNoWeight) {
  constexpr int64_t channels = 256;
  int reads = 0;
  Sketch sketch;
  const auto block = [](Value x, Value dense, Value depthwise, Value scale) {
    const std::array<WindowAxis, 2> window{};
    x = convolve(move_axis(x, 1, 3), move_axis(dense, 1, 3), {}, window) * scale;
    return move_axis(convolve(max(x, 0.0), move_axis(depthwise, 1, 3), scale, window, channels), 3, 1);
  };
  sketch.output(sketch.call(
      "block", block, sketch.input({1, channels, 8, 8}), counted_weights(sketch, {channels, channels, 1, 1}, reads),
      counted_weights(sketch, {channels, 1, 3, 3}, reads), counted_weights(sketch, {channels}, reads)));
  Session session = sketch.session();
  session.run();
  EXPECT_GE(std::exchange(reads, 0), 3);
  for (const Dims& shape : {Dims{1, channels, 9, 12}, Dims{2, channels, 7, 7}}) {
    const Tensor input = random_tensor(sketch.random(), shape);
    session.bind_input(0, input);
    session.run();
    outputs_of(session.model(), {input}, Device::cpu());
    EXPECT_EQ(reads, 0) << shape;
  }
}

TEST(Plan, MoreShapesThanTheCacheHoldsStayRight) {
  Sketch sketch;
  sketch.output(conv(sketch, sketch.input({1, 2, 1, 4}), 5, 3));
  const Model oracle = sketch.model();
  Session session = sketch.session();
  for (int64_t run = 0; run < 300; ++run) {
    const Tensor input = random_tensor(sketch.random(), {1, 2, 1 + run % 150, 4});
    session.bind_input(0, input);
    session.run();
    ASSERT_TRUE(agree(session.output(0), outputs_of(oracle, {input}, Device::reference())[0])) << "run " << run;
  }
}

TEST(Plan, ResumesOnceAShapeThatDependsOnTheDataIsKnown) {
  Sketch sketch;
  const auto keep_above = [&](Slot x, double limit) {
    return sketch.call("filter", [limit](Value v) { return gather(v, reshape(non_zero(less(limit, v)), {-1}), 0); }, x);
  };
  const Slot x = sketch.input({4});
  const Slot doubled = sketch.sum(x, x);
  sketch.output(sketch.joined({keep_above(keep_above(doubled, 0), 5), doubled}, 0));
  for (const Device& device : {Device::reference(), Device::cpu()}) {
    Session session = sketch.session(device);
    EXPECT_EQ(session.prepare(), std::nullopt);
    const auto run = [&](const Numbers& input) {
      session.bind_input(0, tensor_of({4}, input));
      session.run();
      return values_of(session.output(0));
    };
    EXPECT_EQ(run({1, -2, 3, 4}), (Numbers{6, 8, 2, -4, 6, 8}));
    EXPECT_EQ(run({0, 0, -1, 0}), (Numbers{0, 0, -2, 0}));
    EXPECT_EQ(run({9, 1, 0, 2}), (Numbers{18, 18, 2, 0, 4}));
    EXPECT_EQ(run({5, 7, 0, 1}), (Numbers{10, 14, 10, 14, 0, 2}));
  }
}

TEST(Plan, ShapesThatDoNotFitNameTheNodeAndLeaveTheSessionUsable) {
  Sketch sketch;
  const Slot x = sketch.input(tensor_of({2}, {1, 2}));
  sketch.output(sketch.sum(x, sketch.constant(tensor_of({2}, {10, 20}))));
  Session session = sketch.session();
  session.bind_input(0, tensor_of({3}, {1, 2, 3}));
  EXPECT_TRUE(
      fails_with("node \"%2\" (a + b): the shapes [3] and [2]", [&] { session.run(); }, ErrorKind::invalid_model));
  session.bind_input(0, sketch.samples()[0]);
  session.run();
  EXPECT_EQ(values_of(session.output(0)), (Numbers{11, 22}));
}

}  // namespace
}  // namespace tercel::test

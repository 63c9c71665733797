// A run on a known shape allocates nothing.
#include <gtest/gtest.h>

#include <cstdlib>

#include "support/networks.hpp"
#include "unit/allocation_counter.hpp"

namespace tercel::test {
namespace {

template <class Work>
int64_t allocations_in(const Work& work) {
  const int64_t before = allocations_so_far();
  work();
  return allocations_so_far() - before;
}

// In a second round through `inputs`.
int64_t allocations_once_known(Session& session, const std::vector<Tensor>& inputs) {
  const auto run_each = [&] {
    for (const Tensor& input : inputs) {
      session.bind_input(0, input);
      session.run();
    }
  };
  run_each();
  return allocations_in(run_each);
}

TEST(Allocations, AreCounted) {
  void* volatile block = nullptr;  // so that the compiler cannot drop the calls
  EXPECT_EQ(allocations_in([&] { block = std::malloc(8); }), 1);
  std::free(block);
  EXPECT_EQ(allocations_in([&] { block = operator new(8); }), 1);
  operator delete(block);
  EXPECT_GT(allocations_in([] { const Tensor tensor(Device::cpu(), {.shape = {8}}); }), 1);
}

TEST(Allocations, NoneOnKnownShapes) {
  for (const Network network : {mobile_net, res_net, u_net}) {
    Sketch sketch;
    sketch.output(network(sketch, sketch.input({1, 32, 32, 3})));
    const Tensor first = sketch.samples()[0];
    const Tensor larger = random_tensor(sketch.random(), {1, 96, 64, 3});
    for (const int threads : {1, 2}) {
      Session session = sketch.session(Device::cpu(), threads);
      EXPECT_EQ(allocations_once_known(session, {first}), 0) << threads << " threads";
      EXPECT_EQ(allocations_once_known(session, {first, larger, first}), 0) << threads << " threads";
    }
  }
}

TEST(Allocations, NoneWithStridedBindings) {
  Sketch sketch;
  sketch.output(conv(sketch, sketch.input({1, 8, 8, 4}), 4, 3));
  const auto window = [&] {
    return random_tensor(sketch.random(), {1, 10, 10, 6}).sub_tensor({0, 1, 1, 1}, {1, 8, 8, 4});
  };
  Session session = sketch.session();
  session.bind_output(0, window());
  EXPECT_EQ(allocations_once_known(session, {window()}), 0);
}

TEST(Allocations, NoneWhereAKnownShapeDependsOnTheData) {
  Sketch sketch;
  sketch.output(sketch.call("non_zero", non_zero, sketch.input({3})));
  for (const Device& device : {Device::reference(), Device::cpu()}) {
    Session session = sketch.session(device);
    EXPECT_EQ(allocations_once_known(session, {tensor_of({3}, {0, 1, 0}), tensor_of({3}, {1, 1, 0})}), 0);
  }
}

TEST(Allocations, NoneForASubTensor) {
  const Tensor parent(Device::cpu(), {.shape = {4, 4}});
  EXPECT_EQ(allocations_in([&] { parent.sub_tensor({1, 1}, {2, 2}); }), 0);
}

}  // namespace
}  // namespace tercel::test

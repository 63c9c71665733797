// An index that comes from data is checked, and in the same way on every device.
#include <gtest/gtest.h>

#include <array>
#include <limits>

#include "base/error.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/sketch.hpp"

namespace tercel::test {
namespace {

constexpr int64_t length = 5;

class Indices : public testing::TestWithParam<Device> {
 protected:
  // `lower` takes x, and indices of this shape into an axis of `length`.
  static void expect_checked(const Dims& shape, const Dims& index_shape,
                             const std::function<Value(Value, Value)>& lower) {
    Sketch sketch;
    const Slot x = sketch.input(shape);
    const Tensor indices = tensor_of(index_shape, Numbers(index_shape.count(), 1), DType::int64);
    sketch.output(sketch.call("pick", lower, x, sketch.input(indices)));
    Session session = sketch.session(GetParam());
    int64_t& last = static_cast<int64_t*>(indices.native_handle())[index_shape.count() - 1];
    using Limits = std::numeric_limits<int64_t>;
    // Some would be in range if they were cut to 32 bits.
    for (const int64_t bad :
         {length, -length - 1, int64_t{1} << 32, -(int64_t{1} << 32), Limits::max(), Limits::min()}) {
      last = bad;
      EXPECT_TRUE(fails_with(text("the index ", bad, " is out of range"), [&] { session.run(); }));
      EXPECT_TRUE(fails_with(text("the index ", bad, " is out of range"), [&] { session.run_async().wait(); }));
      last = bad < 0 ? -length : length - 1;
      session.run();
      EXPECT_TRUE(agree(session.output(0), outputs_of(sketch.model(), sketch.samples(), Device::reference())[0]));
    }
  }
};

TEST_P(Indices, OfAnEmbeddingThatFeedsOtherWork) {
  expect_checked({length, 8}, {2, 3}, [](Value x, Value i) { return softmax(gather(x * 2, i, 0) + 1, -1); });
}

TEST_P(Indices, OfAGatherAlongTheLastAxis) {
  expect_checked({3, length}, {4}, [](Value x, Value i) { return gather(x, i, 1); });
}

TEST_P(Indices, OfSingleElements) {
  expect_checked({3, length}, {3, 2}, [](Value x, Value i) {
    return x.builder().add(Gather{1, true}, x.type(), i.shape(), std::array{x, i});
  });
}

TEST_P(Indices, OfAScatter) {
  for (const Op combine : {Op::input, Op::add}) {
    expect_checked({length, 3}, {2}, [=](Value x, Value i) { return scatter(x, i, slice(x, 0, 0, 2, 1), combine); });
  }
}

TEST_P(Indices, ThatAreConstant) {
  Sketch sketch;
  const Slot x = sketch.input({length, 2});
  sketch.output(sketch.call(
      "pick", [](Value v, Value i) { return gather(v, i, 0); }, x,
      sketch.constant(tensor_of({3}, {0, length, 1}, DType::int64))));
  EXPECT_TRUE(fails_with("the index 5 is out of range", [&] { sketch.session(GetParam()).run(); }));
}

INSTANTIATE_TEST_SUITE_P(, Indices, testing::ValuesIn(all_devices()), name_of_test);

}  // namespace
}  // namespace tercel::test

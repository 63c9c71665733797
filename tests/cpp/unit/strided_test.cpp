// Strided maps, against listing every position.
#include "tensor/strided.hpp"

#include <gtest/gtest.h>

#include <numeric>

#include "support/random.hpp"

namespace tercel::test {
namespace {

constexpr int trials = 5000;

std::vector<int64_t> positions(const Strided& layout) {
  std::vector<int64_t> all;
  Dims at = Dims::filled(layout.rank(), 0);
  for (bool more = layout.shape.count() > 0; more; more = advance(at, layout.shape)) all.push_back(layout.position(at));
  return all;
}

// `count` as a product of up to four sizes.
Dims shape_of_count(Random& random, int64_t count) {
  Dims shape;
  for (int left = random.below(4); left > 0; --left) {
    int64_t size = random.between(1, 6);
    while (count % size != 0) --size;
    shape.push_back(size);
    count /= size;
  }
  shape.insert(random.below(shape.rank() + 1), count);
  return shape;
}

// A dense array, sliced, reversed, repeated and transposed.
Strided view_of(Random& random, const Dims& shape) {
  Strided layout = Strided::dense(shape);
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (!random.one_in(3)) continue;
    const int64_t start = random.below(shape[axis]);
    const int64_t step = random.between(-2, 2);
    const int64_t room = step == 0 ? 2 : step > 0 ? (shape[axis] - 1 - start) / step : start / -step;
    layout.offset += start * layout.strides[axis];
    layout.strides[axis] *= step;
    layout.shape[axis] = random.between(1, room + 1);
  }
  return random.one_in(2) ? layout : layout.transposed(random.permutation(layout.rank()));
}

Strided any_view(Random& random) { return view_of(random, random.dims(1 + random.below(4), 1, 6)); }

TEST(Compose, PicksWhatTheTwoMapsPickInTurn) {
  Random random(0);
  int composed = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const Strided inner = any_view(random);
    const bool reshapes = random.one_in(2);
    const Strided outer = view_of(random, reshapes ? shape_of_count(random, inner.shape.count()) : inner.shape);
    const std::optional<Strided> both = compose(outer, inner);
    ASSERT_TRUE(both || reshapes) << "trial " << trial << ": a slice or transpose of a view is always a view";
    if (!both) continue;
    composed += reshapes ? 1 : 0;
    const std::vector<int64_t> places = positions(inner);
    std::vector<int64_t> expected = positions(outer);
    for (int64_t& position : expected) position = places[position];
    ASSERT_EQ(both->shape, outer.shape) << "trial " << trial;
    ASSERT_EQ(positions(*both), expected) << "trial " << trial;
  }
  EXPECT_GT(composed, trials / 4);
}

TEST(Compose, SplitsAnAxisOfATransposeButCannotFlattenIt) {
  const Strided transposed = Strided::dense({4, 6}).transposed({1, 0});
  EXPECT_EQ(compose(Strided::dense({2, 3, 4}), transposed), (Strided{{2, 3, 4}, {3, 1, 6}}));
  EXPECT_EQ(compose(Strided::dense({24}), transposed), std::nullopt);
}

TEST(Strided, CoalescingAndDensityFollowThePositions) {
  Random random(1);
  for (int trial = 0; trial < trials; ++trial) {
    const Strided layout = any_view(random);
    std::vector<int64_t> in_order(layout.shape.count());
    std::iota(in_order.begin(), in_order.end(), layout.offset);
    ASSERT_EQ(positions(layout.coalesced()), positions(layout)) << "trial " << trial;
    ASSERT_EQ(layout.is_dense(), positions(layout) == in_order) << "trial " << trial;
  }
}

// The reference backend shares this routine with the others, so the differential test cannot vouch for it.
TEST(CopyElements, MovesEachElementAndNothingElse) {
  Random random(2);
  for (int trial = 0; trial < trials / 5; ++trial) {
    const DType type = random.pick({DType::uint8, DType::int16, DType::float32, DType::int64});
    const int64_t size = size_of(type);
    const Dims whole = random.one_in(4) ? random.dims(2, 1, 70) : random.dims(1 + random.below(4), 1, 6);
    const Strided from = view_of(random, whole);
    const Dims order = random.permutation(from.rank());
    const Strided to = Strided::dense(permuted(from.shape, order)).transposed(inverse(order));

    std::vector<std::byte> source(whole.count() * size);
    for (std::byte& byte : source) byte = static_cast<std::byte>(random.below(256));
    std::vector<std::byte> target((from.shape.count() + 1) * size);
    std::vector<std::byte> expected = target;
    const std::vector<int64_t> reads = positions(from);
    const std::vector<int64_t> writes = positions(to);
    for (size_t i = 0; i < reads.size(); ++i) std::copy_n(&source[reads[i] * size], size, &expected[writes[i] * size]);
    copy_elements({type, from, source.data()}, {type, to, target.data()});
    ASSERT_TRUE(target == expected) << "trial " << trial;
  }
}

}  // namespace
}  // namespace tercel::test

#include <gtest/gtest.h>

#include <array>
#include <map>
#include <new>
#include <numeric>

#include "runtime/state.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/tensors.hpp"
#include "tensor/strided.hpp"

namespace tercel::test {
namespace {

const Device host = Device::cpu();

class CountingAllocator : public Allocator {
 public:
  void* allocate(size_t bytes, size_t alignment) override {
    if (is_exhausted) return nullptr;
    ++allocations;
    void* data = operator new(bytes, std::align_val_t{alignment});
    live[data] = {bytes, alignment};
    return data;
  }
  void deallocate(void* data, size_t bytes, size_t alignment) noexcept override {
    ASSERT_TRUE(live.contains(data)) << "a block was freed twice, or was not this allocator's";
    EXPECT_EQ(live[data], std::pair(bytes, alignment));
    live.erase(data);
    operator delete(data, std::align_val_t{alignment});
  }

  bool is_exhausted = false;
  int allocations = 0;
  std::map<void*, std::pair<size_t, size_t>> live;
};

// Memory that any device may share.
struct alignas(4096) Page : std::array<float, 16> {
  HostMemory memory(std::shared_ptr<const void> owner = nullptr) { return {data(), 64, std::move(owner)}; }
};

class EveryTensor : public testing::TestWithParam<Device> {
 protected:
  static Tensor counting_up(const Dims& shape) {
    Numbers values(shape.count());
    std::iota(values.begin(), values.end(), 0);
    return copy_of(tensor_of(shape, values), GetParam());
  }
};

// For the devices that can share the host's memory. The others must say that they cannot.
class SharingTensor : public EveryTensor {
  void SetUp() override {
    Page page{};
    const auto share = [&] { Tensor::import(GetParam(), {.shape = {1}}, page.memory()); };
    if (fails_with("cannot share the host's memory", share, ErrorKind::unsupported)) GTEST_SKIP();
  }
};

TEST(TensorDesc, DenseStridesAreFilledIn) {
  const Tensor tensor(host, {.type = DType::int16, .shape = {2, 3, 4}, .layout = Layout::channels_last});
  EXPECT_EQ(tensor.desc().strides, (Dims{24, 8, 2}));
  EXPECT_EQ(tensor.desc().byte_offset({1, 2, 3}), 46);
  EXPECT_EQ(tensor.desc().storage_bytes(), 48);
  EXPECT_TRUE(tensor.desc().is_dense());
  EXPECT_EQ(tensor.desc().layout, Layout::channels_last);
  EXPECT_EQ(tensor.device(), host);
}

TEST(TensorDesc, StridesMayBePaddedNegativeOrZero) {
  const TensorDesc desc{.shape = {2, 3, 5}, .strides = {40, -4, 0}, .offset = 12};
  EXPECT_EQ(desc.byte_offset({0, 2, 4}), 4);
  EXPECT_EQ(desc.byte_offset({1, 0, 0}), 52);
  EXPECT_EQ(desc.storage_bytes(), 56);
  EXPECT_FALSE(desc.is_dense());
}

TEST(TensorDesc, ScalarsHoldOneElementAndEmptyTensorsNone) {
  EXPECT_EQ(values_of(tensor_of({}, {7})), Numbers{7});
  EXPECT_EQ(Tensor(host, {.shape = {3, 0}}).desc().storage_bytes(), 0);
}

TEST(TensorDesc, ErrorsNameTheCause) {
  const auto making = [](const TensorDesc& desc) { return [desc] { Tensor::deferred(host, desc); }; };
  EXPECT_TRUE(fails_with("[2,-3] has a negative size", making({.shape = {2, -3}})));
  EXPECT_TRUE(fails_with("overflows", making({.shape = {int64_t{1} << 40, int64_t{1} << 40}})));
  EXPECT_TRUE(fails_with("overflows", making({.shape = {int64_t{1} << 62}})));
  EXPECT_TRUE(fails_with("do not fit the shape", making({.shape = {2, 3}, .strides = {4}})));
  EXPECT_TRUE(fails_with("multiples of 4 bytes", making({.shape = {2}, .strides = {6}})));
  EXPECT_TRUE(fails_with("reach before the storage", making({.shape = {3}, .strides = {-4}, .offset = 4})));
  EXPECT_TRUE(fails_with("[2,0] are out of range", [] { TensorDesc{.shape = {2, 3}}.byte_offset({2, 0}); }));
  EXPECT_TRUE(fails_with("rank of 9", [] { Dims::filled(9, 1); }, ErrorKind::unsupported));
  EXPECT_TRUE(fails_with("holds no tensor", [] { Tensor().map(); }));
}

TEST_P(SharingTensor, StorageIsFreedOnceWithItsLastUser) {
  const auto allocator = std::make_shared<CountingAllocator>();
  Tensor tensor(GetParam(), {.shape = {4, 4}}, allocator);
  Tensor twin = tensor;
  Tensor part = tensor.sub_tensor({1, 1}, {2, 2});
  Mapping mapping = part.map();
  tensor = twin = part = Tensor();
  EXPECT_EQ(allocator->live.size(), 1U);
  mapping.unmap();
  EXPECT_TRUE(allocator->live.empty());
  EXPECT_EQ(allocator->allocations, 1);
}

TEST_P(SharingTensor, TheAllocatorIsAskedOnce) {
  const auto allocator = std::make_shared<CountingAllocator>();
  Tensor tensor = Tensor::deferred(GetParam(), {.shape = {4}}, allocator);
  const Tensor part = tensor.sub_tensor({2}, {2});
  EXPECT_FALSE(part.has_storage());
  EXPECT_TRUE(fails_with("no storage yet", [&] { part.map(); }));
  EXPECT_EQ(allocator->allocations, 0);
  tensor.allocate();
  tensor.allocate();
  EXPECT_EQ(allocator->allocations, 1);
}

TEST_P(EveryTensor, StorageMayBeDeferredAndMappingsShareIt) {
  Tensor tensor = Tensor::deferred(GetParam(), {.shape = {4}});
  const Tensor part = tensor.sub_tensor({2}, {2});
  EXPECT_TRUE(fails_with("no storage yet", [&] { part.native_handle(); }));
  tensor.allocate();
  EXPECT_EQ(part.device(), GetParam());
  EXPECT_EQ(part.native_handle(), tensor.native_handle());
  {
    const Mapping whole = tensor.map_async(Access::write).wait();
    EXPECT_EQ(part.map().data<float>(), whole.data<float>() + 2);
    std::iota(whole.data<float>(), whole.data<float>() + 4, 5);
  }
  tensor.map_async();  // which is given up
  EXPECT_EQ(values_of(part), (Numbers{7, 8}));
  EXPECT_EQ(values_of(Tensor(GetParam(), {.shape = {3, 0}})), Numbers{});
}

TEST_P(EveryTensor, ACopyCrossesDevicesWithAnyStrides) {
  for (const Device& other : all_devices()) {
    const Tensor canvas = copy_of(tensor_of({2, 3}, Numbers(6, -1)), other);
    copy(counting_up({3, 3}).sub_tensor({1, 0}, {2, 2}), canvas.sub_tensor({0, 1}, {2, 2}));
    EXPECT_EQ(values_of(canvas), (Numbers{-1, 3, 4, -1, 6, 7})) << "to " << other.name();
  }
}

TEST_P(EveryTensor, AnExhaustedAllocatorIsAnError) {
  const auto allocator = std::make_shared<CountingAllocator>();
  allocator->is_exhausted = true;
  Tensor tensor = Tensor::deferred(GetParam(), {.shape = {4}}, allocator);
  EXPECT_TRUE(fails_with("allocator has no", [&] { tensor.allocate(); }, ErrorKind::out_of_memory));
  EXPECT_FALSE(tensor.has_storage());
}

TEST_P(SharingTensor, AnImportIsSharedBothWays) {
  Page array{{}};
  const Tensor tensor = Tensor::import(GetParam(), {.shape = {2, 2}, .strides = {12, 4}, .offset = 4}, array.memory());
  array[5] = 3;
  tensor.map().at<float>({0, 1}) = 8;
  EXPECT_EQ(values_of(tensor), (Numbers{0, 8, 0, 3}));
  EXPECT_EQ(array[2], 8);
  EXPECT_EQ(tensor.native_handle() == array.data(), GetParam().is_host());
}

TEST_P(SharingTensor, AnImportIsNeverFreedAndItsOwnerIsLetGo) {
  const auto allocator = std::make_shared<CountingAllocator>();
  const auto owner = std::make_shared<int>();
  Page array{{}};
  Tensor tensor = Tensor::deferred(GetParam(), {.shape = {4}}, allocator);
  tensor.replace_storage(array.memory(owner));
  EXPECT_EQ(owner.use_count(), 2);
  tensor = Tensor();  // the allocator fails the test if it is handed the array
  EXPECT_EQ(owner.use_count(), 1);
  EXPECT_EQ(allocator->allocations, 0);
}

TEST_P(SharingTensor, AnImportThatCannotBeSharedFails) {
  Page array{{}};
  const auto importing = [](const HostMemory& memory) {
    return [memory] { Tensor::import(GetParam(), {.shape = {3}}, memory); };
  };
  EXPECT_TRUE(fails_with("has 8 bytes, and the tensor needs 12", importing({array.data(), 8})));
  EXPECT_TRUE(fails_with("not aligned", importing({reinterpret_cast<char*>(array.data()) + 1, 64})));
  EXPECT_TRUE(fails_with("null", importing({nullptr, 12})));
}

TEST_P(SharingTensor, ReplacingFreesTheOldAndSubTensorsFollow) {
  const auto allocator = std::make_shared<CountingAllocator>();
  Tensor tensor(GetParam(), {.shape = {4}}, allocator);
  Tensor part = tensor.sub_tensor({1}, {2});
  Page array{{1, 2, 3, 4}};
  tensor.replace_storage(array.memory());
  EXPECT_TRUE(allocator->live.empty());
  EXPECT_EQ(values_of(part), (Numbers{2, 3}));

  EXPECT_TRUE(fails_with("too short", [&] { part.replace_storage({array.data(), 12}); }));
  EXPECT_EQ(values_of(tensor), (Numbers{1, 2, 3, 4}));
}

TEST_P(SharingTensor, AMappingPinsTheStorageUntilItEnds) {
  Tensor tensor = counting_up({2});
  Page array{{5, 6}};
  Mapping mapping = tensor.map(Access::read);
  EXPECT_EQ(mapping.access(), Access::read);
  EXPECT_TRUE(fails_with("while it is mapped", [&] { tensor.replace_storage(array.memory()); }));
  mapping = counting_up({1}).map();
  tensor.replace_storage(array.memory());
  EXPECT_EQ(tensor.map_async().wait().at<float>({1}), 6);
}

TEST_P(EveryTensor, MappingErrorsNameTheCause) {
  Mapping mapping = counting_up({2, 3}).map();
  EXPECT_TRUE(fails_with("out of range for the shape [2,3]", [&] { mapping.at<float>({0, 3}); }));
  EXPECT_TRUE(fails_with("out of range", [&] { mapping.at<float>({0}); }));
  EXPECT_TRUE(fails_with("float32 is not 8 bytes", [&] { mapping.at<double>({0, 0}); }));
  mapping.unmap();
  EXPECT_TRUE(fails_with("unmapped already", [&] { mapping.data(); }));
  EXPECT_TRUE(fails_with("unmapped already", [&] { mapping.unmap(); }));
}

TEST_P(EveryTensor, ASubTensorsWriteShowsInTheParent) {
  const Tensor parent = counting_up({3, 3});
  copy(tensor_of({2, 1}, {-1, -2}), parent.sub_tensor({1, 2}, {2, 1}));
  EXPECT_EQ(values_of(parent), (Numbers{0, 1, 2, 3, 4, -1, 6, 7, -2}));
}

TEST_P(EveryTensor, NestedBoxesAddressTheParentsElements) {
  Random random(0);
  for (int trial = 0; trial < 100; ++trial) {
    const Tensor parent = counting_up(random.dims(random.below(5), 1, 5));
    Tensor part = parent;
    Dims corner = Dims::filled(parent.shape().rank(), 0);
    for (int depth = 0; depth < 2; ++depth) {
      Dims origin = corner;
      Dims shape = corner;
      for (int axis = 0; axis < shape.rank(); ++axis) {
        origin[axis] = random.below(part.shape()[axis]);
        shape[axis] = random.between(1, part.shape()[axis] - origin[axis]);
        corner[axis] += origin[axis];
      }
      part = part.sub_tensor(origin, shape);
    }
    Dims at = Dims::filled(corner.rank(), 0);
    for (const double value : values_of(part)) {
      const Strided whole = Strided::dense(parent.shape());
      ASSERT_EQ(value, whole.position(corner) + whole.position(at)) << "trial " << trial;
      ASSERT_EQ(part.map().at<float>(at), value) << "trial " << trial;
      advance(at, part.shape());
    }
  }
}

TEST_P(EveryTensor, ASubTensorKeepsTheQuantizationOfItsOwnChannels) {
  const Tensor parent(GetParam(), {.type = DType::int8, .shape = {2, 3}, .quantization = {{1, 2, 3}, {4, 5, 6}, 1}});
  const Quantization quantization = parent.sub_tensor({0, 1}, {1, 2}).desc().quantization;
  EXPECT_EQ(quantization.scales, (std::vector<float>{2, 3}));
  EXPECT_EQ(quantization.zero_points, (std::vector<int64_t>{5, 6}));
}

TEST_P(EveryTensor, ASubTensorMustLieInsideItsParent) {
  const Tensor parent = counting_up({3, 3});
  EXPECT_TRUE(
      fails_with("[2,2] at [2,0] is out of range for the shape [3,3]", [&] { parent.sub_tensor({2, 0}, {2, 2}); }));
  EXPECT_TRUE(fails_with("out of range", [&] { parent.sub_tensor({-1, 0}, {1, 1}); }));
  EXPECT_TRUE(fails_with("out of range", [&] { parent.sub_tensor({0}, {1}); }));
  EXPECT_EQ(parent.sub_tensor({3, 0}, {0, 3}).shape(), (Dims{0, 3}));
}

TEST_P(EveryTensor, ACopyNeedsOneTypeAndShape) {
  EXPECT_TRUE(fails_with("float32[2,3] to float32[3,2]", [] { copy(counting_up({2, 3}), counting_up({3, 2})); }));
  EXPECT_TRUE(fails_with("to int32[1]", [] { copy(counting_up({1}), tensor_of({1}, {0}, DType::int32)); }));
}

INSTANTIATE_TEST_SUITE_P(, EveryTensor, testing::ValuesIn(all_devices()), name_of_test);
INSTANTIATE_TEST_SUITE_P(, SharingTensor, testing::ValuesIn(all_devices()), name_of_test);

}  // namespace
}  // namespace tercel::test

// A caller's own tensors as a session's inputs and outputs.
#include <gtest/gtest.h>

#include "runtime/state.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/sketch.hpp"

namespace tercel::test {
namespace {

class Binding : public testing::TestWithParam<Device> {
 protected:
  // Doubles its input and reverses the last axis, so that a run in place would read what it has written.
  static Session mirror(const Tensor& sample) {
    Sketch sketch;
    const auto lower = [](Value x) { return slice(x, -1, x.size(-1) - 1, x.size(-1), -1) * 2; };
    sketch.output(sketch.call("mirror", lower, sketch.input(sample)));
    return sketch.session(GetParam());
  }

  // On the device under test.
  static Tensor own(const Dims& shape, const Numbers& values) { return copy_of(tensor_of(shape, values), GetParam()); }

  static Numbers result_of(Session& session) {
    session.run();
    return values_of(session.output(0));
  }
};

// The same storage under another descriptor.
Tensor seen_as(const Tensor& tensor, const TensorDesc& desc) {
  const auto bytes = static_cast<size_t>(tensor.desc().storage_bytes());
  if (!tensor.device().is_host()) return Tensor::import(tensor.device(), desc, OpenClBuffer{tensor.native_handle()});
  return Tensor::import(Device::cpu(), desc, {tensor.native_handle(), bytes, std::make_shared<Tensor>(tensor)});
}

TEST_P(Binding, AnInputIsReadInPlaceOnEveryRun) {
  Tensor input = tensor_of({2}, {1, 2});
  Session session = mirror(input);
  EXPECT_EQ(result_of(session), (Numbers{4, 2}));
  input.map().at<float>({0}) = 5;
  EXPECT_EQ(result_of(session), (Numbers{4, 10}));
  std::array<float, 2> other{7, 8};
  input.replace_storage({other.data(), sizeof other});
  EXPECT_EQ(result_of(session), (Numbers{16, 14}));
}

TEST_P(Binding, SubTensorsServeAsInputAndOutput) {
  Session session = mirror(tensor_of({1, 1}, {0}));
  const Tensor canvas = own({2, 3}, Numbers(6, -1));
  session.bind_input("input0", own({2, 3}, {1, 2, 3, 4, 5, 6}).sub_tensor({0, 1}, {2, 2}));
  session.bind_output("output0", canvas.sub_tensor({0, 0}, {2, 2}));
  session.run();
  EXPECT_EQ(values_of(canvas), (Numbers{6, 4, -1, 12, 10, -1}));
}

TEST_P(Binding, AnInputMayRepeatOrRunBackwards) {
  Session session = mirror(tensor_of({1, 1}, {0}));
  session.bind_input(0, seen_as(own({3}, {1, 2, 3}), {.shape = {2, 3}, .strides = {0, -4}, .offset = 8}));
  EXPECT_EQ(result_of(session), (Numbers{2, 4, 6, 2, 4, 6}));
}

TEST_P(Binding, AxesAreMatchedByTheirMeaning) {
  const Tensor values = own({6}, {1, 2, 3, 4, 5, 6});
  Session session = mirror(seen_as(values, {.shape = {1, 2, 1, 3}, .layout = Layout::channels_first}));
  session.bind_input(0, seen_as(values, {.shape = {1, 1, 3, 2}, .layout = Layout::channels_last}));
  EXPECT_EQ(result_of(session), (Numbers{10, 6, 2, 12, 8, 4}));
  EXPECT_EQ(session.output(0).shape(), (Dims{1, 2, 1, 3}));
}

TEST_P(Binding, AnOutputMayOverlapAnInput) {
  Random random(0);
  for (const int64_t shift : {0, 1, 100}) {
    const Tensor whole = copy_of(random_tensor(random, {400}), GetParam());
    const Tensor input = whole.sub_tensor({0}, {300});
    Session session = mirror(tensor_of({1}, {0}));
    session.bind_input(0, input);
    const Numbers expected = result_of(session);
    session.bind_output(0, whole.sub_tensor({shift}, {300}));
    EXPECT_EQ(result_of(session), expected) << "shifted by " << shift;
  }
}

TEST_P(Binding, ManyInputsAndOutputsMayOverlapInAnyWay) {
  constexpr int64_t ports = 4;
  Sketch sketch;
  Random random(0);
  for (int64_t port = 0; port < ports; ++port) {
    const Slot x = sketch.input({4});
    sketch.output(sketch.call("reversed", [](Value v) { return -slice(v, 0, 3, 4, -1); }, x));
  }
  Session session = sketch.session(GetParam());
  for (int trial = 0; trial < 40; ++trial) {
    const Tensor all = random_tensor(random, {16 * ports});
    std::vector<Tensor> inputs;
    for (int64_t port = 0; port < ports; ++port) {
      session.bind_input(port, inputs.emplace_back(all.sub_tensor({random.between(0, 16 * ports - 4)}, {4})));
      session.bind_output(port, all.sub_tensor({16 * port + random.between(0, 12)}, {4}));
    }
    const std::vector<Tensor> expected = outputs_of(sketch.model(), inputs, Device::reference());
    session.run();
    for (int64_t port = 0; port < ports; ++port) ASSERT_TRUE(agree(session.output(port), expected[port])) << trial;
  }
}

TEST_P(Binding, AHeldOutputKeepsItsValuesAndAnUnheldOneIsReused) {
  const Tensor input = own({1}, {1});
  Session session = mirror(input);
  session.run();
  const Tensor held = session.output(0);
  input.map().at<float>({0}) = 3;
  EXPECT_EQ(result_of(session), Numbers{6});
  EXPECT_EQ(values_of(held), Numbers{2});
  const void* storage = session.output(0).native_handle();
  session.run();
  EXPECT_EQ(session.output(0).native_handle(), storage);
}

TEST_P(Binding, AnOutputCanBeUnbound) {
  Session session = mirror(tensor_of({1}, {1}));
  const Tensor output = tensor_of({1}, {0});
  session.bind_output(0, output);
  session.bind_output(0, Tensor());
  EXPECT_EQ(result_of(session), Numbers{2});
  EXPECT_EQ(values_of(output), Numbers{0});
}

TEST_P(Binding, PreparingNeedsNoStorage) {
  Session session = mirror(tensor_of({1, 1}, {0}));
  session.bind_input(0, Tensor::deferred(GetParam(), {.shape = {5, 7}}));
  EXPECT_EQ(session.prepare(), (std::vector<Dims>{{5, 7}}));
  EXPECT_TRUE(fails_with("input \"input0\": the tensor has no storage", [&] { session.run(); }));
}

TEST_P(Binding, ErrorsNameTheCauseAndLeaveTheSessionUsable) {
  const Tensor input = own({2}, {1, 2});
  Session session = mirror(input);
  EXPECT_TRUE(fails_with("no run has finished", [&] { session.output(0); }));
  EXPECT_TRUE(fails_with("\"input0\" has not been given", [&] { Session(session.model()).run(); }));
  EXPECT_TRUE(fails_with("its inputs are \"input0\"", [&] { session.bind_input("image", input); }));
  EXPECT_TRUE(fails_with("no output number 1", [&] { session.bind_output(1, input); }));
  EXPECT_TRUE(fails_with("expected float32[?], got uint8[1]",
                         [&] { session.bind_input(0, tensor_of({1}, {0}, DType::uint8)); }));
  EXPECT_TRUE(
      fails_with("expected float32[?], got float32[1,1]", [&] { session.bind_input(0, tensor_of({1, 1}, {0})); }));
  EXPECT_TRUE(fails_with("still mapped", [&] {
    const Mapping mapping = input.map();
    session.run();
  }));
  session.bind_output(0, tensor_of({1}, {0}));
  EXPECT_TRUE(fails_with("is [2], but the bound tensor is [1]", [&] { session.run(); }));
  session.bind_output(0, Tensor());
  EXPECT_EQ(result_of(session), (Numbers{4, 2}));
}

INSTANTIATE_TEST_SUITE_P(, Binding, testing::ValuesIn(all_devices()), name_of_test);

}  // namespace
}  // namespace tercel::test

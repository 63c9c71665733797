// The C++ side of custom operators. tests/python has their attributes, and both formats.
#include <gtest/gtest.h>

#include <stdexcept>
#include <string>

#include "support/errors.hpp"
#include "support/onnx_files.hpp"
#include "support/tensors.hpp"
#include "tercel/tercel.hpp"

namespace tercel::test {
namespace {

// The ONNX model y, z = test.Halves(x), all float32.
Session halves_session() {
  const std::string node = field(1, "x") + field(2, "y") + field(2, "z") + field(4, "Halves") + field(7, "test");
  const std::string graph =
      field(1, node) + field(11, float_port("x")) + field(12, float_port("y")) + field(12, float_port("z"));
  const std::string file = onnx_file(graph);
  Session session(Model::from_bytes(std::as_bytes(std::span(file))), {.device = Device::cpu()});
  session.bind_input("x", tensor_of({5}, {1, 2, 3, 4, 5}));
  return session;
}

std::vector<TensorDesc> halves(std::span<const std::optional<TensorDesc>> inputs, const Attributes& /*attributes*/) {
  const int64_t length = inputs[0].value_or(TensorDesc()).shape[0];
  return {{.shape = {length / 2}}, {.shape = {length - length / 2}}};
}

TEST(CustomOperator, WritesEachOutput) {
  register_operator("test.Halves", {halves, [](auto in, auto out, const Attributes& /*attributes*/) {
                                      copy(in[0].sub_tensor({0}, out[0].shape()), out[0]);
                                      copy(in[0].sub_tensor(out[0].shape(), out[1].shape()), out[1]);
                                    }});
  Session session = halves_session();
  session.run();
  EXPECT_EQ(values_of(session.output("y")), (Numbers{1, 2}));
  EXPECT_EQ(values_of(session.output("z")), (Numbers{3, 4, 5}));
}

TEST(CustomOperator, WhatItThrowsBecomesAnError) {
  const auto run = [] { halves_session().run(); };
  register_operator("test.Halves", {halves, [](auto&&...) { throw std::range_error("too far"); }});
  EXPECT_TRUE(fails_with("node \"y\": the custom operator's kernel failed: too far", run));
  register_operator("test.Halves", {halves, [](auto&&...) { throw 1; }});
  EXPECT_TRUE(fails_with("no std::exception", run));
  EXPECT_TRUE(fails_with("needs a shape function and a kernel", [] { register_operator("test.Halves", {halves}); }));
}

}  // namespace
}  // namespace tercel::test

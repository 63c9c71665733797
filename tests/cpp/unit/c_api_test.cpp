// tercel.h. What it passes on to the C++ API is tested there.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "support/onnx_files.hpp"
#include "tercel/tercel.h"

namespace tercel::test {
namespace {

using Floats = std::vector<float>;

#define EXPECT_OK(call) EXPECT_EQ(call, TERCEL_OK) << tercel_last_error()

testing::AssertionResult fails(tercel_status status, const std::string& words, int wanted = TERCEL_INVALID_ARGUMENT) {
  const std::string message = tercel_last_error();
  return testing::AssertionResult(status == wanted && message.find(words) != std::string::npos)
         << status << ": " << message;
}

// An ONNX model from x and s to y, all float32 of any shape.
std::string file_of(const std::string& node) {
  return onnx_file(field(1, node) + field(11, float_port("x")) + field(11, float_port("s")) +
                   field(12, float_port("y"))) +
         field(2, "me") + field(14, field(1, "key") + field(2, "value"));
}

std::string node_of(const std::string& type) { return field(1, "x") + field(1, "s") + field(2, "y") + field(4, type); }

class CApi : public testing::Test {
 protected:
  void TearDown() override { std::ranges::for_each(handles_, tercel_release); }

  // The handle that `function` makes, which is released at the test's end, in the order of making.
  template <class T, class Function, class... Arguments>
  T* make(Function function, Arguments... arguments) {
    T* made = nullptr;
    EXPECT_OK(function(arguments..., &made));
    handles_.push_back(made);
    return made;
  }

  tercel_tensor* tensor(const Floats& values) {
    const tercel_desc desc{.shape = {1, {std::ssize(values)}}};
    auto* made = make<tercel_tensor>(tercel_tensor_create, nullptr, &desc, nullptr);
    EXPECT_OK(tercel_tensor_write(made, values.data(), values.size() * sizeof(float)));
    return made;
  }

  tercel_session* session_of(const std::string& node) {
    const std::string file = file_of(node);
    const tercel_session_options options{.device = make<tercel_device>(tercel_device_named, "cpu"), .threads = 1};
    auto* session = make<tercel_session>(
        tercel_session_create, make<tercel_model>(tercel_model_from_bytes, file.data(), file.size()), &options);
    EXPECT_OK(tercel_session_bind_input(session, 0, tensor({1, 2})));
    EXPECT_OK(tercel_session_bind_input(session, 1, tensor({10, 20})));
    return session;
  }

  static Floats values(const tercel_tensor* tensor) {
    Floats result(2);
    EXPECT_OK(tercel_tensor_read(tensor, result.data(), result.size() * sizeof(float)));
    return result;
  }

  static const tercel_tensor* run(tercel_session* session) {
    const tercel_tensor* output = nullptr;
    EXPECT_OK(tercel_session_run(session));
    EXPECT_OK(tercel_session_output(session, 0, &output));
    return output;
  }

  template <class T>
  static const T& first(const tercel_list* list) {
    return *static_cast<const T*>(tercel_list_item(list, 0));
  }

 private:
  std::vector<void*> handles_;
};

TEST_F(CApi, DescribesAModelAndItsRun) {
  tercel_session* session = session_of(node_of("Add"));
  const tercel_model* model = tercel_session_model(session);
  EXPECT_STREQ(tercel_model_input(model, 1)->name, "s");
  EXPECT_EQ(tercel_model_input(model, 2), nullptr);
  EXPECT_STREQ(tercel_type_name(tercel_model_output(model, 0)->type), "float32");
  EXPECT_STREQ(tercel_model_metadata(model)->producer, "me");
  EXPECT_STREQ(tercel_model_metadata(model)->entries[0].value, "value");
  EXPECT_STREQ(first<tercel_node>(make<tercel_list>(tercel_model_result_nodes, model)).type, "Add");
  EXPECT_EQ(first<tercel_dims>(make<tercel_list>(tercel_session_prepare, session)).at[0], 2);
  EXPECT_STREQ(first<tercel_step>(make<tercel_list>(tercel_session_profile, session, 1)).nodes[0], "y");
  EXPECT_STREQ(first<tercel_placement>(make<tercel_list>(tercel_session_placement, session)).device, "cpu");
  EXPECT_STREQ(&first<char>(make<tercel_list>(tercel_operator_names, "onnx")), "Abs");
}

TEST_F(CApi, AShareOfAnOutputKeepsItsValues) {
  tercel_session* session = session_of(node_of("Add"));
  const auto* kept = make<tercel_tensor>(tercel_tensor_share, run(session));
  EXPECT_OK(tercel_session_bind_input(session, 0, tensor({3, 4})));
  EXPECT_EQ(values(run(session)), (Floats{13, 24}));
  EXPECT_EQ(values(kept), (Floats{11, 22}));
}

TEST_F(CApi, SavesAndRestoresState) {
  tercel_session* session = session_of(node_of("Add"));
  EXPECT_OK(tercel_session_pair(session, 1, 0, tensor({5, 5})));
  run(session);
  const auto* state = make<tercel_list>(tercel_session_save_state, session);
  EXPECT_OK(tercel_session_reset_state(session));
  EXPECT_OK(tercel_session_restore_state(session, &first<tercel_named_tensor>(state), tercel_list_size(state)));
  EXPECT_EQ(values(run(session)), (Floats{7, 9}));
}

TEST_F(CApi, RunsInTheBackgroundAndStops) {
  tercel_session* session = session_of(node_of("Add"));
  const auto* pending = make<tercel_run>(tercel_session_run_async, session, nullptr);
  EXPECT_EQ(values(make<tercel_tensor>(tercel_run_output, pending, 0)), (Floats{11, 22}));
  bool has_ended = false;
  EXPECT_OK(tercel_run_wait_for(pending, std::numeric_limits<double>::infinity(), &has_ended));
  EXPECT_TRUE(has_ended);
  const tercel_stop stop{.should_stop = [](void* /*context*/) { return true; }};
  EXPECT_TRUE(fails(tercel_session_run_until(session, &stop), "cancelled", TERCEL_CANCELLED));
  EXPECT_TRUE(fails(tercel_run_wait(make<tercel_run>(tercel_session_run_async, session, &stop)), "cancelled",
                    TERCEL_CANCELLED));
}

TEST_F(CApi, ReleasesTheCallersMemoryOnce) {
  Floats memory{1, 2, 3, 4};
  int releases = 0;
  const tercel_memory lent{.data = memory.data(),
                           .bytes = 16,
                           .release = [](void* count) { ++*static_cast<int*>(count); },
                           .context = &releases};
  const tercel_desc odd{.shape = {1, {2}}, .strides = {1, {-8}}, .offset = 12};
  const tercel_desc too_long{.shape = {1, {5}}};
  tercel_tensor* view = nullptr;
  EXPECT_EQ(tercel_tensor_import(nullptr, &too_long, &lent, &view), TERCEL_INVALID_ARGUMENT);
  EXPECT_EQ(releases, 1);
  EXPECT_OK(tercel_tensor_import(nullptr, &odd, &lent, &view));
  EXPECT_EQ(values(view), (Floats{4, 2}));
  tercel_mapping* mapping = nullptr;
  void* origin = nullptr;
  EXPECT_OK(tercel_tensor_map(view, TERCEL_READ, &mapping));
  tercel_release(view);
  EXPECT_OK(tercel_mapping_data(mapping, &origin));
  EXPECT_EQ(origin, &memory[3]);
  EXPECT_EQ(releases, 1);
  tercel_release(mapping);
  EXPECT_EQ(releases, 2);
}

TEST_F(CApi, TakesAnOperator) {
  const auto shapes = [](tercel_operator_call* call) -> const char* {
    call->outputs[call->output_count++] = *call->inputs[0];
    return nullptr;
  };
  const auto kernel = [](tercel_operator_call* call) -> const char* {
    if (call->attribute_count == 0) return "it needs a factor";
    const int64_t factor = *static_cast<const int64_t*>(call->attributes[0].values);
    const auto* x = static_cast<const float*>(call->input_data[0]);
    std::transform(x, x + call->outputs[0].shape.at[0], static_cast<float*>(call->output_data[0]),
                   [&](float one) { return one * factor; });
    return nullptr;
  };
  EXPECT_OK(tercel_register_operator("c.Times", shapes, kernel, nullptr));
  const std::string node = node_of("Times") + field(7, "c");
  EXPECT_EQ(values(run(session_of(node + field(5, field(1, "factor") + "\x18\x03\xa0\x01\x02")))), (Floats{3, 6}));
  EXPECT_TRUE(fails(tercel_session_run(session_of(node)), "it needs a factor"));
}

TEST_F(CApi, GivesEachFailureAStatusAndAReason) {
  tercel_model* model = nullptr;
  tercel_tensor* made = nullptr;
  const std::string unknown = file_of(node_of("Invented"));
  const tercel_desc huge{.shape = {1, {int64_t{1} << 60}}};
  const tercel_allocator empty{[](void*, size_t, size_t) -> void* { return nullptr; },
                               [](void*, void*, size_t, size_t) {}};
  EXPECT_TRUE(fails(tercel_model_load("/no/such/file", &model), "No such file", TERCEL_IO_ERROR));
  EXPECT_TRUE(fails(tercel_model_from_bytes("rubbish!", 8, &model), "neither", TERCEL_INVALID_MODEL));
  EXPECT_TRUE(fails(tercel_model_from_bytes(unknown.data(), unknown.size(), &model), "Invented", TERCEL_UNSUPPORTED));
  EXPECT_TRUE(fails(tercel_model_from_bytes_limited(unknown.data(), unknown.size(), "nodes=0", &model), "limit nodes=0",
                    TERCEL_UNSUPPORTED));
  EXPECT_TRUE(fails(tercel_model_load_limited("model.onnx", "size=1", &model), "NAME=NUMBER", TERCEL_INVALID_ARGUMENT));
  EXPECT_TRUE(fails(tercel_tensor_create(nullptr, &huge, &empty, &made), "bytes", TERCEL_OUT_OF_MEMORY));
  EXPECT_TRUE(fails(tercel_model_load(nullptr, &model), "`path` is NULL"));
  EXPECT_TRUE(fails(tercel_model_load("/no/such/file", nullptr), "result is NULL"));
  EXPECT_TRUE(fails(tercel_session_run(nullptr), "`session` is NULL"));
  EXPECT_TRUE(fails(tercel_session_bind_input(session_of(node_of("Add")), 2, nullptr), "no input number 2"));
  EXPECT_TRUE(fails(tercel_tensor_write(tensor({1}), "12345", 5), "takes 4 bytes, not 5"));
  EXPECT_EQ(model, nullptr);
  EXPECT_EQ(made, nullptr);
}

TEST_F(CApi, ATensorOfAnyDescriptorStaysInItsMemoryOrIsRefused) {
  std::mt19937 random(0);
  const auto draw = [&](int least, int most) { return std::uniform_int_distribution(least, most)(random); };
  std::vector<int64_t> memory(32);
  const tercel_memory lent{.data = memory.data(), .bytes = 256};
  int accepted = 0;
  for (int round = 0; round < 3000; ++round) {
    tercel_desc desc{.type = draw(-1, 26), .shape = {draw(-1, 9)}, .offset = 8 * draw(-1, 32), .layout = draw(0, 3)};
    desc.strides.rank = std::array{0, desc.shape.rank, draw(-1, 9)}[draw(0, 2)];
    for (int64_t& size : desc.shape.at) size = draw(0, 20) > 0 ? draw(-1, 3) : std::numeric_limits<int64_t>::max();
    for (int64_t& stride : desc.strides.at) stride = 4 * draw(-8, 8);
    tercel_tensor* view = nullptr;
    if (tercel_tensor_import(nullptr, &desc, &lent, &view) != TERCEL_OK) continue;
    EXPECT_OK(tercel_tensor_desc(view, &desc));
    tercel_release(view);
    if (std::count(desc.shape.at, desc.shape.at + desc.shape.rank, 0) > 0) continue;
    int64_t lowest = desc.offset;
    int64_t highest = desc.offset;
    for (int axis = 0; axis < desc.shape.rank; ++axis) {
      (desc.strides.at[axis] < 0 ? lowest : highest) += desc.strides.at[axis] * (desc.shape.at[axis] - 1);
    }
    EXPECT_GE(lowest, 0);
    EXPECT_LE(highest + tercel_type_size(desc.type), 256);
    ++accepted;
  }
  EXPECT_GT(accepted, 100);
}

}  // namespace
}  // namespace tercel::test

// Each allocation of a load and two runs fails in turn. The call that it hits must report just that, or else succeed.
// Called again it must succeed, the result must be right, and nothing may leak.
#include <gtest/gtest.h>

#include <array>
#include <cstdarg>
#include <cstring>
#include <fstream>
#include <limits>
#include <optional>

#include "exhaustion/scarcity.hpp"
#include "support/folder.hpp"
#include "support/sample_files.hpp"
#include "tercel/error.hpp"
#include "tercel/tercel.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
using Reporter = void (*)(void*, const char*, va_list);
void* TfLiteModelCreateFromFileWithErrorReporter(const char*, Reporter, void*);
void* TfLiteInterpreterOptionsCreate();
void TfLiteInterpreterOptionsSetNumThreads(void*, int32_t);
void TfLiteInterpreterOptionsSetErrorReporter(void*, Reporter, void*);
void* TfLiteInterpreterCreate(void*, void*);
int TfLiteInterpreterResizeInputTensor(void*, int32_t, const int32_t*, int32_t);
int TfLiteInterpreterAllocateTensors(void*);
int TfLiteInterpreterInvoke(void*);
void* TfLiteInterpreterGetInputTensor(void*, int32_t);
void* TfLiteInterpreterGetOutputTensor(void*, int32_t);
int TfLiteTensorCopyFromBuffer(void*, const void*, size_t);
int TfLiteTensorCopyToBuffer(void*, void*, size_t);
void TfLiteInterpreterDelete(void*);
void TfLiteInterpreterOptionsDelete(void*);
void TfLiteModelDelete(void*);
}
// NOLINTEND(readability-identifier-naming)

namespace tercel::test {
namespace {

size_t bytes_in(const Tensor& tensor) { return tensor.desc().storage_bytes(); }

class Exhaustion : public testing::TestWithParam<SampleFile> {
 public:
  Exhaustion() {
    std::ofstream(path, std::ios::binary) << file.bytes;
    Session session = file.session(file.model(), options);
    result_of(session, input);
    session.run();
    expected_ = session.output(0);
    result = Tensor(Device::cpu(), expected_.desc());
  }

  // `use` makes each call through `call`, and leaves the second run's output in `result`.
  void fail_each_allocation(const std::function<void()>& use) {
    const char* stride = std::getenv("TERCEL_TEST_STRIDE");
    for (const bool lasts : {false, true}) {
      lasts_ = lasts;
      successes_ = std::numeric_limits<int64_t>::max();
      use();  // so that the tables which last as long as the process exist
      int64_t turn = 0;
      for (bool has_failed = true; has_failed && !HasFailure(); turn += stride ? std::stoi(stride) : 1) {
        std::memset(result.native_handle(), 0, bytes_in(result));
        const int64_t before = live_allocations();
        successes_ = turn;
        use();
        has_failed = successes_ < 0;
        EXPECT_EQ(live_allocations(), before);
        EXPECT_EQ(std::memcmp(result.native_handle(), expected_.native_handle(), bytes_in(result)), 0);
        EXPECT_FALSE(HasFailure()) << "at allocation " << turn << (lasts ? " and all after it" : "");
      }
      if (HasFailure()) return;
      EXPECT_GT(turn, 100);
    }
  }

  // `succeeds` gives false if memory ran out.
  template <class Call>
  void call(const Call& succeeds) {
    if (successes_ >= 0) {
      begin_scarcity(successes_, lasts_);
      bool has_succeeded = false;
      try {
        has_succeeded = succeeds();
      } catch (const std::exception& error) {
        end_scarcity();
        ADD_FAILURE() << "it threw " << error.what();
      }
      successes_ = end_scarcity();
      if (has_succeeded) return;
      EXPECT_LT(successes_, 0) << "it failed with memory to spare";
    }
    EXPECT_TRUE(succeeds());
  }

  template <class Work>
  void call_cpp(const Work& work) {
    call([&] {
      try {
        return work(), true;
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::out_of_memory) throw;
        return false;
      }
    });
  }

  template <class Function, class... Arguments>
  void call_c(Function function, Arguments... arguments) {
    tercel_status status = TERCEL_OK;
    call([&] { return (status = function(arguments...)) != TERCEL_OUT_OF_MEMORY; });
    EXPECT_EQ(status, TERCEL_OK) << tercel_last_error();
  }

  const SampleFile file = GetParam();
  const Folder folder;
  const std::filesystem::path path = folder.path() / "model";
  // A thread keeps the room for its last error's text, which a failure to load this makes large enough.
  const std::string long_path = std::string(1000, 'x');
  const SessionOptions options{Device::cpu(), 2, Precision::exact};
  // One is large enough for the pool, and for an arena that is mapped.
  const Tensor input = sample_input(file.name == "onnx_float" ? 8192 : 5);
  Tensor result;

 private:
  Tensor expected_;
  int64_t successes_ = 0;
  bool lasts_ = false;
};

TEST_P(Exhaustion, InTheCppApi) {
  fail_each_allocation([&] {
    std::optional<Model> model;
    std::optional<Session> session;
    Tensor own;
    call_cpp([&] { model = Model::load(path); });
    call_cpp([&] { session.emplace(*model, options); });
    if (file.is_paired) call_cpp([&] { session->pair(1, 0); });
    call_cpp([&] { own = Tensor(Device::cpu(), input.desc()); });
    call_cpp([&] { copy(input, own); });
    call_cpp([&] { session->bind_input(0, own); });
    call_cpp([&] { session->run_async().wait(); });
    State state;
    call_cpp([&] { state = session->save_state(); });
    call_cpp([&] { session->reset_state(); });
    call_cpp([&] { session->restore_state(state); });
    call_cpp([&] { session->run(); });
    call_cpp([&] { copy(session->output(0), result); });
  });
}

TEST_P(Exhaustion, InTheCApi) {
  tercel_model* none = nullptr;
  tercel_model_load(long_path.c_str(), &none);
  fail_each_allocation([&] {
    const tercel_session_options settings{.threads = options.threads};
    const tercel_desc desc{.shape = {4, {1, 4, input.shape()[2], 4}}};
    tercel_model* model = nullptr;
    tercel_session* session = nullptr;
    tercel_tensor* own = nullptr;
    const tercel_tensor* output = nullptr;
    call_c(tercel_model_from_bytes, file.bytes.data(), file.bytes.size(), &model);
    call_c(tercel_session_create, model, &settings, &session);
    if (file.is_paired) call_c(tercel_session_pair, session, 1, 0, nullptr);
    call_c(tercel_tensor_create, nullptr, &desc, nullptr, &own);
    call_c(tercel_tensor_write, own, input.native_handle(), bytes_in(input));
    call_c(tercel_session_bind_input, session, 0, own);
    call_c(tercel_session_run, session);
    call_c(tercel_session_run, session);
    call_c(tercel_session_output, session, 0, &output);
    call_c(tercel_tensor_read, output, result.native_handle(), bytes_in(result));
    for (void* handle : std::array<void*, 3>{model, session, own}) tercel_release(handle);
  });
}

using TfLiteExhaustion = Exhaustion;

TEST_P(TfLiteExhaustion, InItsCApi) {
  const Reporter ignore = [](void* /*context*/, const char* /*format*/, va_list /*arguments*/) {};
  TfLiteModelCreateFromFileWithErrorReporter(long_path.c_str(), ignore, nullptr);
  fail_each_allocation([&] {
    const std::array<int32_t, 4> sizes{1, 4, static_cast<int32_t>(input.shape()[2]), 4};
    void* model = nullptr;
    void* settings = nullptr;
    void* self = nullptr;
    call(
        [&] { return (model = TfLiteModelCreateFromFileWithErrorReporter(path.c_str(), ignore, nullptr)) != nullptr; });
    call([&] { return (settings = TfLiteInterpreterOptionsCreate()) != nullptr; });
    TfLiteInterpreterOptionsSetNumThreads(settings, options.threads);
    TfLiteInterpreterOptionsSetErrorReporter(settings, ignore, nullptr);
    call([&] { return (self = TfLiteInterpreterCreate(model, settings)) != nullptr; });
    call([&] { return TfLiteInterpreterResizeInputTensor(self, 0, sizes.data(), 4) == 0; });
    call([&] { return TfLiteInterpreterAllocateTensors(self) == 0; });
    TfLiteTensorCopyFromBuffer(TfLiteInterpreterGetInputTensor(self, 0), input.native_handle(), bytes_in(input));
    call([&] { return TfLiteInterpreterInvoke(self) == 0; });
    call([&] { return TfLiteInterpreterInvoke(self) == 0; });
    TfLiteTensorCopyToBuffer(TfLiteInterpreterGetOutputTensor(self, 0), result.native_handle(), bytes_in(result));
    TfLiteInterpreterDelete(self);
    TfLiteInterpreterOptionsDelete(settings);
    TfLiteModelDelete(model);
  });
}

INSTANTIATE_TEST_SUITE_P(, Exhaustion, testing::ValuesIn(sample_files()), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(, TfLiteExhaustion, testing::ValuesIn(tflite_samples()), testing::PrintToStringParamName());

}  // namespace
}  // namespace tercel::test

// Long use leaves memory flat and results unchanged. TERCEL_TEST_SOAK is the percentage of the full size, 1 by default.
#include <gtest/gtest.h>
#include <malloc.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <iostream>

#include "steady/shared_models.hpp"
#include "support/devices.hpp"
#include "support/driver.hpp"
#include "support/folder.hpp"
#include "support/networks.hpp"

#ifdef __SANITIZE_ADDRESS__
extern "C" size_t __sanitizer_get_current_allocated_bytes();  // NOLINT(readability-identifier-naming)
#endif

namespace tercel::test {
namespace {

// On an OpenCL device, while a test counts them.
std::atomic<int64_t> live_buffers = 0;

struct Memory {
  int64_t heap_kib = 0;
  int64_t resident_kib = 0;
};

Memory memory_in_use() {
#ifdef __SANITIZE_ADDRESS__
  return {static_cast<int64_t>(__sanitizer_get_current_allocated_bytes() / 1024)};  // it holds on to what is freed
#else
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  const struct mallinfo2 heap = mallinfo2();
  return {static_cast<int64_t>((heap.uordblks + heap.hblkhd) / 1024), pages * sysconf(_SC_PAGESIZE) / 1024};
#endif
}

// Calls `work(count)` for a tenth of the size to fill the caches, and then for all of it, in ten parts.
void expect_flat(const char* what, int64_t full_size, Memory allowed, const std::function<void(int64_t)>& work) {
  const char* percent = std::getenv("TERCEL_TEST_SOAK");
  const int64_t part = full_size / 1000 * (percent ? std::stoll(percent) : 1);
  work(part);
  const Memory before = memory_in_use();
  const int64_t buffers = live_buffers;
  for (int done = 0; done < 10 && !testing::Test::HasFailure(); ++done) work(part);
  const Memory after = memory_in_use();
  std::cout << 10 * part << ' ' << what << ": heap " << before.heap_kib << " to " << after.heap_kib << " KiB, resident "
            << before.resident_kib << " to " << after.resident_kib << " KiB\n";
  EXPECT_LE(after.heap_kib - before.heap_kib, allowed.heap_kib);
  EXPECT_LE(after.resident_kib - before.resident_kib, allowed.resident_kib);
  EXPECT_EQ(live_buffers, buffers);
}

// The allocator keeps some freed blocks for each thread, and the system may fill in a huge page.
constexpr Memory noise{64, 4096};

// Takes turns on the sample models and a small network, and on two shapes of each. Some runs are asynchronous.
void expect_flat_runs(const SessionOptions& options, int64_t full_size, Memory allowed) {
  struct Turn {
    size_t session;
    Tensor input;
    Numbers expected;
  };
  std::vector<Session> sessions;
  std::vector<Turn> turns;
  const auto add = [&](Session session, const std::vector<Tensor>& inputs) {
    for (const Tensor& input : inputs) turns.push_back({sessions.size(), input, result_of(session, input)});
    sessions.push_back(std::move(session));
  };
  for (const SampleFile& file : sample_files())
    add(file.session(file.model(), options), {sample_input(3), sample_input(9)});
  Sketch sketch;
  sketch.output(mobile_net(sketch, sketch.input({1, 64, 64, 3})));
  add(Session(sketch.model(), options), sketch.samples());
  expect_flat("runs", full_size, allowed, [&](int64_t count) {
    for (int64_t run = 0; run < count; ++run) {
      const auto& [session, input, expected] = turns[run % turns.size()];
      ASSERT_EQ(result_of(sessions[session], input), expected) << "session " << session;
      if (run / turns.size() % 16 == 0) sessions[session].run_async().wait();
    }
  });
}

TEST(Soak, Runs) { expect_flat_runs({Device::cpu(), 2}, 1'000'000, noise); }

TEST(Soak, RunsOnOpenCl) {
  const std::optional device = opencl_device();
  if (!device) GTEST_SKIP() << "TERCEL_TEST_DEVICE names no device";
  using Create = DriverPatch<&opencl::Api::clCreateBuffer>;
  using Release = DriverPatch<&opencl::Api::clReleaseMemObject>;
  const Create up([](auto... arguments) { return ++live_buffers, Create::original(arguments...); });
  const Release down([](auto... arguments) { return --live_buffers, Release::original(arguments...); });
  // The driver's pools count too.
  expect_flat_runs({*device}, 100'000, {1024, noise.resident_kib});
}

TEST(Soak, LoadsAndUnloads) {
  const std::vector<SampleFile> files = sample_files();
  const Folder folder;
  const Tensor input = sample_input(5);
  const auto result_from = [&](const SampleFile& file) {
    Session session = file.session(Model::load(folder.path() / file.name), {Device::cpu(), 2});
    session.bind_input(0, input);
    session.run_async().wait();
    return result_of(session, input);
  };
  std::vector<Numbers> expected;
  for (const SampleFile& file : files) {
    std::ofstream(folder.path() / file.name, std::ios::binary) << file.bytes;
    expected.push_back(result_from(file));
  }
  const auto entries = [](const char* path) { return std::distance(std::filesystem::directory_iterator(path), {}); };
  const auto open_files = entries("/proc/self/fd");
  expect_flat("loads", 10'000, noise, [&](int64_t count) {
    for (int64_t load = 0; load < count; ++load)
      ASSERT_EQ(result_from(files[load % files.size()]), expected[load % files.size()]);
  });
  EXPECT_EQ(entries("/proc/self/fd"), open_files);
}

TEST(Soak, EightThreadsOnSharedModels) {
  const SharedModels models(4);
  on_eight_threads([&](int thread) { models.exercise(thread, 400); });  // which plans for every shape
  uint64_t seed = 0;
  expect_flat("runs on eight threads", 800'000, {4 * noise.heap_kib, 4 * noise.resident_kib}, [&](int64_t count) {
    seed += 8;
    on_eight_threads([&](int thread) { models.exercise(seed + thread, count / 8); });
  });
}

TEST(Soak, MoreShapesThanTheCacheHolds) {
  constexpr int lengths = 100;
  const SampleFile file = onnx_samples()[2];
  Session session = file.session(file.model(), {Device::cpu(), 1});
  expect_flat("plans", 100'000, noise, [&](int64_t count) {
    for (int64_t run = 0; run < count; ++run) {
      const int64_t length = 1 + run % lengths;
      ASSERT_EQ(result_of(session, tensor_of({length}, Numbers(length, 1))).back(), -4);
    }
  });
}

}  // namespace
}  // namespace tercel::test

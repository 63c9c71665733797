// What only an OpenCL device has: a caller's context and buffers, transfers, and compiled programs.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iomanip>
#include <thread>

#include "backends/opencl/context.hpp"
#include "base/error.hpp"
#include "runtime/state.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/folder.hpp"
#include "support/networks.hpp"
#include "support/variable.hpp"
#include "tensor/buffer.hpp"
#include "tercel/tune.hpp"

namespace tercel::test {
namespace {

namespace fs = std::filesystem;
using opencl::api;
using opencl::checked;

opencl::Context& context_of(const Device& device) {
  return static_cast<opencl::Context&>(*TensorInternals::accelerator(device));
}

// A context and a queue as a caller would make them.
struct Caller {
  explicit Caller(cl_command_queue_properties properties = 0)
      : id(context_of(*opencl_device()).properties().id),
        context(checked("create a context", api().clCreateContext, nullptr, 1, &id, nullptr, nullptr)),
        queue(checked("create a queue", api().clCreateCommandQueue, context.get(), id, properties)) {}

  Device device() const { return Device::from_opencl(context.get(), queue.get()); }
  opencl::OwnedMemory buffer(size_t bytes) const {
    return opencl::OwnedMemory(
        checked("create a buffer", api().clCreateBuffer, context.get(), CL_MEM_READ_WRITE, bytes, nullptr));
  }
  void write(const opencl::OwnedMemory& to, std::vector<float> values) const {
    ASSERT_EQ(api().clEnqueueWriteBuffer(queue.get(), to.get(), CL_TRUE, 0, 4 * values.size(), values.data(), 0,
                                         nullptr, nullptr),
              CL_SUCCESS);
  }
  Numbers read(const opencl::OwnedMemory& from, size_t count) const {
    std::vector<float> values(count);
    EXPECT_EQ(
        api().clEnqueueReadBuffer(queue.get(), from.get(), CL_TRUE, 0, 4 * count, values.data(), 0, nullptr, nullptr),
        CL_SUCCESS);
    return {values.begin(), values.end()};
  }

  cl_device_id id;
  opencl::OwnedContext context;
  opencl::OwnedQueue queue;
};

class OpenCl : public testing::Test {
 protected:
  void SetUp() override {
    if (!opencl_device()) GTEST_SKIP() << "TERCEL_TEST_DEVICE is not set";
  }

  static Session doubling(const Device& device, const Tensor& input) {
    Sketch sketch;
    sketch.output(sketch.call("2x", [](Value x) { return x * 2; }, sketch.input(tensor_of({1}, {0}))));
    Session session = sketch.session(device);
    session.bind_input(0, input);
    return session;
  }
};

TEST(DeviceNames, OneThatIsNotThereSaysWhatWasTried) {
  EXPECT_TRUE(fails_with("\"gpu:\" is not one of cpu, reference, gpu, gpu:N, opencl:N", [] { Device::named("gpu:"); }));
  EXPECT_TRUE(fails_with("not an OpenCL device", [] { Device::cpu().opencl_queue(); }));
  EXPECT_TRUE(fails_with("only an OpenCL device", [] { Tensor::import(Device::cpu(), {.shape = {1}}, DmaBuf{0, 4}); }));
  if (opencl_device()) {
    EXPECT_TRUE(fails_with("is in use, and its devices are", [] { Device::named("gpu:99"); }, ErrorKind::device));
  }
}

TEST_F(OpenCl, ChainedSessionsMoveNoBytesThroughTheHost) {
  const Device device = *opencl_device();
  // The second link is neither dense nor aligned.
  const Tensor room(device, {.shape = {9}});
  for (const Tensor& link :
       {Tensor(device, {.shape = {4}}),
        Tensor::import(device, {.shape = {4}, .strides = {8}, .offset = 4}, OpenClBuffer{room.native_handle()})}) {
    Session first = doubling(device, copy_of(tensor_of({4}, {1, 2, 3, 4}), device));
    Session second = doubling(device, link);
    first.bind_output(0, link);
    const int64_t before = context_of(device).host_bytes();
    first.run();
    second.run();
    EXPECT_EQ(context_of(device).host_bytes(), before);
    EXPECT_EQ(values_of(second.output(0)), (Numbers{4, 8, 12, 16}));
    EXPECT_EQ(context_of(device).host_bytes(), before + 16);
  }
}

TEST_F(OpenCl, ACallersBuffersAreSharedBothWays) {
  const Caller caller;
  const Device device = caller.device();
  EXPECT_EQ(device.opencl_context(), caller.context.get());
  EXPECT_EQ(device.opencl_queue(), caller.queue.get());
  const auto in = caller.buffer(8);
  const auto out = caller.buffer(8);
  Tensor input = Tensor::import(device, {.shape = {2}}, OpenClBuffer{in.get()});
  EXPECT_EQ(input.native_handle(), in.get());
  Session session = doubling(device, input);
  session.bind_output(0, Tensor::import(device, {.shape = {2}}, OpenClBuffer{out.get()}));
  caller.write(in, {1, 2});
  session.run();
  EXPECT_EQ(caller.read(out, 2), (Numbers{2, 4}));
  input.map().at<float>({1}) = 7;
  EXPECT_EQ(caller.read(in, 2), (Numbers{1, 7}));

  auto next = caller.buffer(8);
  caller.write(next, {5, 6});
  input.replace_storage(OpenClBuffer{next.get()});
  next.reset();  // the tensor has retained it
  session.run();
  EXPECT_EQ(caller.read(out, 2), (Numbers{10, 12}));
}

TEST_F(OpenCl, MisuseIsAnError) {
  const Device device = *opencl_device();
  const Caller caller;
  const Tensor foreign(caller.device(), {.shape = {4}});
  const Tensor own = copy_of(tensor_of({4}, {1, 2, 3, 4}), device);
  const auto importing = [&](int64_t count, auto memory) {
    return [=] { Tensor::import(device, {.shape = {count}}, memory); };
  };
  EXPECT_TRUE(fails_with("belongs to another OpenCL context", importing(4, OpenClBuffer{foreign.native_handle()})));
  EXPECT_TRUE(fails_with("has 16 bytes, and the tensor needs 20", importing(5, OpenClBuffer{own.native_handle()})));
  EXPECT_TRUE(fails_with("is null", importing(1, OpenClBuffer{})));
  EXPECT_TRUE(fails_with("descriptor -1 is not valid", importing(1, DmaBuf{-1, 4})));
  if (context_of(device).properties().extensions.find("dma_buf") == std::string::npos) {
    EXPECT_TRUE(fails_with("cannot import a dma-buf", importing(1, DmaBuf{0, 4}), ErrorKind::unsupported));
  }
  EXPECT_TRUE(fails_with("runs in another OpenCL context", [&] { doubling(device, foreign); }));
  EXPECT_TRUE(fails_with("runs on the host", [&] { doubling(Device::cpu(), own); }));
  EXPECT_TRUE(fails_with("queue belongs to another",
                         [&] { Device::from_opencl(caller.context.get(), device.opencl_queue()); }));
  EXPECT_TRUE(fails_with("runs out of order", [] { Caller(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE).device(); }));
  EXPECT_TRUE(
      fails_with("cannot allocate", [&] { Tensor(device, {.shape = {int64_t{1} << 40}}); }, ErrorKind::out_of_memory));
  {
    const Mapping reading = own.map(Access::read);
    EXPECT_TRUE(fails_with("mapped only for reading", [&] { own.map(Access::write); }));
    EXPECT_TRUE(fails_with("unmap it before a copy", [&] { values_of(own); }));
  }
  EXPECT_EQ(values_of(copy_of(own, caller.device())), (Numbers{1, 2, 3, 4}));
}

TEST_F(OpenCl, ABadIndexIsAnErrorAndTheSessionCarriesOn) {
  Sketch sketch;
  const Tensor index = tensor_of({2}, {0, -(int64_t{1} << 40)}, DType::int64);
  sketch.output(sketch.call(
      "gather", [](Value x, Value i) { return gather(x, i, 0); }, sketch.input(tensor_of({3}, {4, 5, 6})),
      sketch.input(index)));
  Session session = sketch.session(*opencl_device());
  EXPECT_TRUE(
      fails_with("node \"%2\": the index -1099511627776 is out of range for axis 0 of [3]", [&] { session.run(); }));
  index.map().at<int64_t>({1}) = -1;
  session.run();
  EXPECT_EQ(values_of(session.output(0)), (Numbers{4, 6}));
}

TEST_F(OpenCl, QuotientsAndRootsAreTheNearestFloats) {
  Sketch sketch;
  const Slot a = sketch.input(random_tensor(sketch.random(), {4096}, 0, 1000));
  const Slot b = sketch.input(random_tensor(sketch.random(), {4096}, -3, 3));
  sketch.output(sketch.call("a / b", [](Value x, Value y) { return x / y; }, a, b));
  sketch.output(sketch.call("root", [](Value x) { return apply(Op::sqrt, x); }, a));
  const auto got = outputs_of(sketch.model(), sketch.samples(), *opencl_device());
  const auto expected = outputs_of(sketch.model(), sketch.samples(), Device::reference());
  for (size_t i = 0; i < got.size(); ++i) EXPECT_TRUE(values_of(got[i]) == values_of(expected[i])) << "output " << i;
}

TEST_F(OpenCl, FastPrecisionRoundsWeightsToHalvesUnlessTheyAreTooLarge) {
  for (const auto& [weight, rounded] : {std::pair{1 + 0x1p-12, 1.0}, {70000.0, 70000.0}}) {
    Sketch sketch;
    sketch.output(sketch.call(
        "matmul", [](Value a, Value b) { return matmul(a, b); }, sketch.input(tensor_of({1, 1}, {1})),
        sketch.constant(tensor_of({1, 4}, Numbers(4, weight)))));
    const Model model = sketch.model();
    for (const Precision precision : {Precision::exact, Precision::fast}) {
      Session session(model, {.device = *opencl_device(), .precision = precision});
      session.bind_input(0, sketch.samples()[0]);
      session.run();
      EXPECT_EQ(values_of(session.output(0)), Numbers(4, precision == Precision::fast ? rounded : weight));
    }
  }
}

TEST_F(OpenCl, NewShapesSoonCompileNothing) {
  const Device device = *opencl_device();
  Sketch sketch;
  const Slot features = conv(sketch, conv(sketch, conv(sketch, sketch.input({1, 5, 5, 3}), 8, 3), 8, 3, 1, 8), 12, 1);
  sketch.output(
      sketch.call("softmax", [](Value x) { return softmax(x, 2) / static_cast<double>(x.size(1)); }, features));
  const Model model = sketch.model();
  const opencl::Programs& programs = context_of(device).programs();
  int64_t built = 0;
  for (int64_t round = 0; round < 8; ++round) {
    if (round == 3) built = programs.compiled() + programs.loaded();
    const std::vector inputs{random_tensor(sketch.random(), {1, 3 + round, 2 + 7 * round, 3})};
    EXPECT_TRUE(agree(outputs_of(model, inputs, device)[0], outputs_of(model, inputs, Device::reference())[0]));
  }
  EXPECT_EQ(programs.compiled() + programs.loaded(), built);
}

TEST_F(OpenCl, ProgramsAreKeptOnDiskAndABadFileIsRebuilt) {
  const CacheFolder cache;
  // Whether a new context had to compile.
  const auto compiles = [] {
    const Device device = Caller().device();
    Session session = doubling(device, tensor_of({1}, {3}));
    session.run();
    EXPECT_EQ(values_of(session.output(0)), Numbers{6});
    return context_of(device).programs().compiled() > 0;
  };
  EXPECT_TRUE(compiles());
  EXPECT_FALSE(compiles());
  const fs::path file = *fs::directory_iterator(cache.path());
  std::string good = text(std::ifstream(file).rdbuf());
  std::string flipped = good;
  flipped.back() ^= 1;
  // Another driver's file, whose checksum is right.
  std::string stale = good.substr(16);
  stale.insert(stale.find(context_of(*opencl_device()).properties().driver), "old ");
  stale = text(std::hex, std::setw(16), std::setfill('0'), std::hash<std::string>()(stale), stale);
  for (const std::string& bad : {flipped, stale, good.substr(0, good.size() / 2), std::string()}) {
    std::ofstream(file) << bad;
    EXPECT_TRUE(compiles());
    EXPECT_FALSE(compiles());
  }
  const Variable unwritable("TERCEL_CACHE_DIR", file.c_str());
  EXPECT_TRUE(compiles());
}

// The kernels of a run in a new context, which reads the environment anew. The results must be the reference's.
std::string checked_kernels(const Sketch& sketch, Precision precision = Precision::exact) {
  const Model model = sketch.model();
  Session session(model, {.device = Caller().device(), .precision = precision});
  for (size_t i = 0; i < sketch.samples().size(); ++i) session.bind_input(i, sketch.samples()[i]);
  std::string kernels;
  for (const StepProfile& step : session.profile(2)) kernels += step.kernel + '\n';
  const Tensor expected = outputs_of(model, sketch.samples(), Device::reference())[0];
  EXPECT_TRUE(agree(session.output(0), expected, precision == Precision::fast ? 2e-3 : exact_tolerance)) << kernels;
  return kernels;
}

TEST_F(OpenCl, EachKindOfScheduleAgreesWithTheReference) {
  const Variable unchained("TERCEL_OPENCL_CHAINS", "0");
  Sketch sketch;
  sketch.output(conv(sketch, conv(sketch, conv(sketch, sketch.input({1, 5, 6, 4}), 8, 3), 8, 3, 1, 8), 12, 1));
  std::string kernels;
  for (int rank = 1; rank <= (context_of(*opencl_device()).properties().has_fast_local_memory ? 6 : 3); ++rank) {
    const Variable chosen("TERCEL_OPENCL_RANK", text(rank).c_str());
    kernels += checked_kernels(sketch);
  }
  for (const char* kind : {"3x3 tile", "winograd2", "winograd4", "depthwise 3x3 + dot", "\ndot 1x1"})
    EXPECT_NE(kernels.find(kind), std::string::npos) << kind << " is not among\n" << kernels;
}

TEST_F(OpenCl, TensorCoresOrTheirTwinTakeFastProductsAndAttention) {
  if (!context_of(*opencl_device()).properties().likes_barriers) GTEST_SKIP();
  const Variable twin("TERCEL_OPENCL_TENSOR", "1");
  const Variable small("TERCEL_OPENCL_GROUP", "64");
  const Variable unchained("TERCEL_OPENCL_CHAINS", "0");
  Sketch sketch;
  const Slot x = conv(sketch, conv(sketch, sketch.input({1, 19, 2, 3}), 8, 3), 24, 3);
  const auto attend = [](Value v) {
    const Value heads = transpose(v, {0, 2, 1, 3});
    return matmul(softmax(matmul(heads, transpose(heads, {0, 1, 3, 2})), -1), heads);
  };
  sketch.output(sketch.call("attend", attend, x));
  std::string kernels;
  for (const char* rank : {"1", "2", "3"}) {
    const Variable chosen("TERCEL_OPENCL_RANK", rank);
    kernels += checked_kernels(sketch, Precision::fast);
  }
  for (const char* kind : {" tensor ", "attention tensor"})
    EXPECT_NE(kernels.find(kind), std::string::npos) << kind << " is not among\n" << kernels;
}

TEST_F(OpenCl, SmallLayersShareALaunch) {
  if (context_of(*opencl_device()).properties().chain_groups == 0) GTEST_SKIP();
  Sketch sketch;
  Slot x = sketch.input({1, 8});
  for (int layer = 0; layer < 4; ++layer) x = sketch.call("softmax", [](Value v) { return softmax(v, 1); }, x);
  sketch.output(x);
  EXPECT_EQ(checked_kernels(sketch), "chain of 4 to softmax\n");
}

TEST_F(OpenCl, LongLinesAreSortedInPassesAndEqualsKeepTheirOrder) {
  Sketch sketch;
  const auto sort = [](Value x) { return sorted_positions(apply(Op::round, x * 20), 1, 1030, true); };
  sketch.output(sketch.call("sort", sort, sketch.input({1, 1040})));
  checked_kernels(sketch);
}

TEST_F(OpenCl, TuningKeepsItsBudgetAndLaterContextsFindWhatItKept) {
  const CacheFolder cache;
  Sketch sketch;
  sketch.output(conv(sketch, sketch.input({1, 4, 4, 4}), 4, 3));
  Session session = sketch.session(Caller().device());
  Numbers shares;
  const Tuned tuned = tune(session, 1e-9, [&](double share) { shares.push_back(share); });
  EXPECT_EQ(shares, Numbers{1});
  EXPECT_EQ(std::tuple(tuned.layers, tuned.trials, tuned.improved), std::tuple(1, 1, 0));
  Session on_cpu = sketch.session();
  EXPECT_TRUE(fails_with("only an OpenCL device can be tuned", [&] { tune(on_cpu, 1); }));
  EXPECT_TRUE(fails_with("needs a positive time", [&] { tune(session, 0); }));

  const opencl::Product product{1, 16, 4, 9, 4, 4, 4, 4, 4, 0, 0, 0, 0, 64};
  const Device device = Caller().device();
  const auto ranked = opencl::ranked(product, context_of(device).properties());
  opencl::Schedule unknown = ranked[1];
  unknown.parts = 3;
  for (const auto& [kept, found] : {std::pair(ranked[1], ranked[1]), {unknown, ranked[0]}}) {
    context_of(device).schedules().keep({{product, kept}});
    EXPECT_EQ(context_of(Caller().device()).schedules().best(product), found);
  }
}

TEST_F(OpenCl, ThreadsMayShareAPlan) {
  const Model model = doubling(*opencl_device(), Tensor()).model();
  const auto work = [&](double first) {
    for (double x = first; x < first + 20; ++x) {
      EXPECT_EQ(values_of(outputs_of(model, {tensor_of({1}, {x})}, *opencl_device())[0]), Numbers{2 * x});
    }
  };
  const std::jthread other(work, 100);
  work(0);
}

TEST_F(OpenCl, AForkedChildGetsAnError) {
  const Tensor tensor(*opencl_device(), {.shape = {1}});
  const pid_t child = fork();
  if (child == 0) _exit(fails_with("after a fork", [&] { tensor.map(); }, ErrorKind::device) ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace tercel::test

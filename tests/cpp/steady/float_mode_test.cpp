// The caller's floating-point state and Tercel's results do not touch each other.
#include <gtest/gtest.h>

#include <cfenv>
#include <tuple>

#include "runtime/state.hpp"
#include "support/errors.hpp"
#include "support/networks.hpp"
#include "support/sample_files.hpp"

namespace tercel::test {
namespace {

// Rounds downwards, traps where the CPU can, and has one flag raised.
class OddMode {
 public:
  OddMode() {
    std::fegetenv(&earlier_);
    std::feclearexcept(FE_ALL_EXCEPT);
    std::feraiseexcept(FE_DIVBYZERO);
    std::fesetround(FE_DOWNWARD);
    feenableexcept(FE_INVALID | FE_OVERFLOW | FE_UNDERFLOW);
    set_ = state();
  }
  ~OddMode() {
    const auto found = state();
    std::fesetenv(&earlier_);
    EXPECT_EQ(found, set_);
  }

 private:
  // The last is the control register, which the library's functions do not read on x86.
  static std::tuple<int, int, int, uint64_t> state() {
#ifdef __x86_64__
    const uint64_t control = __builtin_ia32_stmxcsr();
#else
    std::fenv_t all{};
    std::fegetenv(&all);
    const uint64_t control = all.__fpcr;
#endif
    return {std::fegetround(), std::fetestexcept(FE_ALL_EXCEPT), fegetexcept(), control};
  }

  std::fenv_t earlier_{};
  std::tuple<int, int, int, uint64_t> set_;
};

// Of a blocking run, and then of an asynchronous one.
std::vector<Tensor> two_results(Session session, const Tensor& input) {
  session.bind_input(0, input);
  session.run();
  std::vector results{copy_of(session.output(0), Device::cpu())};
  const PendingRun run = session.run_async();
  results.push_back(run.wait()[0] ? run.wait()[0] : session.save_state().begin()->second);
  return results;
}

template <class Make>
void expect_no_influence(const Make& session, const Tensor& input) {
  std::vector<Tensor> got;
  {
    const OddMode odd;
    got = two_results(session(), input);
  }
  const std::vector<Tensor> expected = two_results(session(), input);
  for (size_t i = 0; i < got.size(); ++i) EXPECT_TRUE(agree(got[i], expected[i], 0));
}

TEST(FloatMode, ChangesNoLoadPlanOrRun) {
  for (const SampleFile& file : sample_files()) {
    SCOPED_TRACE(file.name);
    for (const Device& device : {Device::cpu(), Device::reference()})
      expect_no_influence([&] { return file.session(file.model(), {device, 1}); }, sample_input(40));
  }
}

TEST(FloatMode, ChangesNoModelThatIsReadAgain) {
  for (const SampleFile& file : sample_files()) {
    SCOPED_TRACE(file.name);
    const auto with_inner_output = [&] {
      const Model model = file.model().resizable();
      const std::vector<Port> tensors = model.tensors();
      return tensors.empty() ? model : model.with_outputs(std::vector{tensors.back().tensor_index});
    };
    expect_no_influence([&] { return file.session(with_inner_output(), {Device::cpu(), 1}); }, sample_input(40));
  }
}

TEST(FloatMode, DoesNotPassToThreadsThatStartUnderIt) {
  Sketch sketch;
  sketch.output(res_net(sketch, sketch.input({1, 128, 128, 3})));
  constexpr int more_than_any_other_test = 9;
  expect_no_influence([&] { return sketch.session(Device::cpu(), more_than_any_other_test); }, sketch.samples()[0]);
}

TEST(FloatMode, IsRestoredAfterAnError) {
  Sketch sketch;
  const auto lower = [](Value x, Value i) { return gather(apply(Op::sqrt, x / 3), i, 0); };
  sketch.output(sketch.call("pick", lower, sketch.input(tensor_of({2}, {-1, 1})),
                            sketch.input(tensor_of({1}, {2}, DType::int64))));
  Session session = sketch.session();
  const OddMode odd;
  EXPECT_TRUE(fails_with("out of range", [&] { session.run(); }));
  EXPECT_TRUE(fails_with("cancelled", [&] { session.run(stop_after({})); }, ErrorKind::cancelled));
}

TEST(FloatMode, DenormalsAreZeroInARunAndOnlyThere) {
  constexpr int64_t enough_to_share = 1 << 20;
  Sketch sketch;
  const Slot x = sketch.input(tensor_of({enough_to_share}, Numbers(enough_to_share, 1e-20)));
  sketch.output(sketch.call("square", [](Value v) { return v * v; }, x));
  for (const Tensor& result : two_results(sketch.session(Device::cpu(), 2), sketch.samples()[0]))
    EXPECT_TRUE(values_of(result) == Numbers(enough_to_share, 0));
  const volatile float tiny = 1e-20F;
  EXPECT_GT(tiny * tiny, 0);
}

}  // namespace
}  // namespace tercel::test

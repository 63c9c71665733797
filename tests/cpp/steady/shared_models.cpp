#include "steady/shared_models.hpp"

#include <array>
#include <latch>
#include <thread>

namespace tercel::test {

void on_eight_threads(const std::function<void(int)>& work) {
  std::latch ready(8);
  std::array<std::jthread, 8> threads;
  for (int thread = 0; thread < std::ssize(threads); ++thread) {
    threads[thread] = std::jthread([&, thread] {
      ready.arrive_and_wait();
      EXPECT_NO_THROW(work(thread));
    });
  }
}

SharedModels::SharedModels(int lengths) {
  while (std::ssize(inputs_) < lengths) inputs_.push_back(sample_input(3 + std::ssize(inputs_)));
  for (const SampleFile& file : files_) {
    models_.push_back(file.model());
    // Of another load, so that the shared model has planned and packed nothing.
    Session session = file.session(file.model(), {Device::cpu(), 1});
    std::vector<Numbers>& results = expected_.emplace_back();
    for (const Tensor& input : inputs_) results.push_back(result_of(session, input));
  }
}

void SharedModels::exercise(uint64_t seed, int64_t runs) const {
  Random random(seed);
  std::vector<Session> sessions;
  sessions.reserve(files_.size());
  for (const SampleFile& file : files_)
    sessions.push_back(file.session(models_[sessions.size()], {Device::cpu(), 1 + random.below(2)}));
  for (int64_t run = 0; run < runs; ++run) {
    const int model = random.below(std::ssize(models_));
    const int input = random.below(std::ssize(inputs_));
    Session& session = sessions[model];
    if (random.one_in(16)) {
      session.bind_input(0, inputs_[input]);
      session.run_async().wait();
    }
    ASSERT_EQ(result_of(session, inputs_[input]), expected_[model][input]) << files_[model] << ", run " << run;
  }
}

}  // namespace tercel::test

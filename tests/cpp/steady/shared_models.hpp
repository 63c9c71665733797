#pragma once

#include <functional>
#include <vector>

#include "support/sample_files.hpp"

namespace tercel::test {

// Calls `work(thread)` on eight threads, which begin together.
void on_eight_threads(const std::function<void(int)>& work);

// The sample models, for any number of threads to share, and what each gives on inputs of several lengths.
class SharedModels {
 public:
  explicit SharedModels(int lengths);

  // Does random runs, some of them asynchronous, on new sessions of one or two threads, and checks each result.
  void exercise(uint64_t seed, int64_t runs) const;

 private:
  std::vector<SampleFile> files_ = sample_files();
  std::vector<Model> models_;
  std::vector<Tensor> inputs_;
  // By model and input.
  std::vector<std::vector<Numbers>> expected_;
};

}  // namespace tercel::test

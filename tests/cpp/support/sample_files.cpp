#include "support/sample_files.hpp"

namespace tercel::test {

Session SampleFile::session(const Model& own, const SessionOptions& options) const {
  Session made(own, options);
  if (is_paired) made.pair(1, 0);
  return made;
}

std::vector<SampleFile> sample_files() {
  std::vector<SampleFile> files = onnx_samples();
  for (const SampleFile& file : tflite_samples()) files.push_back(file);
  return files;
}

Tensor sample_input(int64_t length) {
  Random random(length);
  return random_tensor(random, {1, 4, length, 4}, 0.5, 1);
}

Numbers result_of(Session& session, const Tensor& input) {
  session.reset_state();
  session.bind_input(0, input);
  session.run();
  return values_of(session.output(0));
}

}  // namespace tercel::test

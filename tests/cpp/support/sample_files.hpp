// Small model files of each format and kind. Each has one float32 output, and takes `sample_input` of any length.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "support/tensors.hpp"
#include "tercel/session.hpp"

namespace tercel::test {

struct SampleFile {
  // "onnx_quantized"
  std::string name;
  std::string bytes;
  // Whether a second input is to be paired with the output.
  bool is_paired = false;

  Model model() const { return Model::from_bytes(std::as_bytes(std::span(bytes))); }
  Session session(const Model& own, const SessionOptions& options) const;
  friend std::ostream& operator<<(std::ostream& stream, const SampleFile& file) { return stream << file.name; }
};

// Float, quantized, with control flow, and with state.
std::vector<SampleFile> onnx_samples();
std::vector<SampleFile> tflite_samples();
std::vector<SampleFile> sample_files();

// float32[1,4,length,4]
Tensor sample_input(int64_t length);
// From the first state.
Numbers result_of(Session& session, const Tensor& input);

// `count` numbers from -3 to 3 times `unit`, as a file holds them.
template <class T>
std::string sample_weights(int count, T unit) {
  std::string bytes;
  for (int i = 0; i < count; ++i) {
    const auto weight = static_cast<T>(static_cast<T>(i * i % 7 - 3) * unit);
    bytes.append(reinterpret_cast<const char*>(&weight), sizeof weight);
  }
  return bytes;
}

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

}  // namespace tercel::test

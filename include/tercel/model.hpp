#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tercel/limits.hpp"
#include "tercel/tensor.hpp"

namespace [[gnu::visibility("default")]] tercel {

// An input or an output, as the model's file declares it.
struct Port {
  std::string name;
  DType type = DType::float32;
  // -1 marks a size that may vary. None if even the rank is not declared.
  std::optional<Dims> shape;
  // `shape` with each varying size set to the one that the file was saved with, or else to 1.
  Dims default_shape;
  // The file's name for each size, or "". Sizes with one name need not be equal.
  std::vector<std::string> size_names;
  // The format's convention for images where the rank is 4, and otherwise plain.
  Layout layout = Layout::plain;
  Quantization quantization;
  // The tensor's number in the file, by which LiteRT's API knows it.
  int tensor_index = 0;
};

// What an ONNX file says about itself. It is empty for the other formats.
struct Metadata {
  std::string producer;
  std::string domain;
  std::string description;
  int64_t version = 0;
  std::string graph_name;
  std::string graph_description;
  std::map<std::string, std::string> entries;
};

// A loaded file, whose content tells its format. It is immutable: copies are cheap and any thread may use them.
class Model {
 public:
  // Maps the file, which must not change while the model lives. An nnpackage may also be a folder.
  static Model load(const std::filesystem::path& path, const Limits& limits = Limits::from_environment());
  // Copies `bytes`.
  static Model from_bytes(std::span<const std::byte> bytes, const Limits& limits = Limits::from_environment());

  // "onnx", "tflite", "circle" or "nnpackage".
  const std::string& format() const;
  const Metadata& metadata() const;
  // What `from_bytes` would make this file's model from. Empty if it needs other files too, and for a signature.
  std::span<const std::byte> bytes() const;
  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  // These throw for an unknown name, and list the known ones.
  size_t input_index(std::string_view name) const;
  size_t output_index(std::string_view name) const;

  // A TFLite file may name several functions. Each is a model of its own, whose ports have the signature's names.
  std::vector<std::string> signature_names() const;
  Model signature(std::string_view name) const;

  // Those of a TFLite or Circle file's first subgraph that have a type of Tercel's. Other formats list none.
  std::vector<Port> tensors() const;
  // This model with some of `tensors()`, given by their `tensor_index`, as further outputs. Both share their weights.
  Model with_outputs(std::span<const int> tensor_indices) const;
  // This model, but its inputs take any shape that its operators can work on, whatever sizes the file declares.
  Model resizable() const;

 private:
  friend struct RuntimeInternals;
  explicit Model(std::shared_ptr<class PlanCache> plans) : plans_(std::move(plans)) {}
  std::shared_ptr<PlanCache> plans_;
};

}  // namespace tercel

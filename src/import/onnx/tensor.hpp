#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string_view>
#include <utility>

#include "graph/constant.hpp"
#include "import/onnx/message.hpp"

namespace tercel::onnx {

// From the format's number for it.
DType element_type(int64_t code);

// A TensorProto, or a SparseTensorProto.
struct StoredTensor {
  Message message;
  bool is_sparse = false;

  std::string_view name() const;
};

// Its constants read the model's file, and those of its external data, in place.
class TensorReader {
 public:
  // `path` is the model's, or empty if it has none.
  TensorReader(std::shared_ptr<const void> owner, std::filesystem::path path)
      : owner_(std::move(owner)), path_(std::move(path)) {}

  ConstantPtr read(const StoredTensor& tensor);
  bool has_read_other_files() const { return !files_.empty(); }

 private:
  ConstantPtr read_dense(const Message& tensor);
  ConstantPtr read_sparse(const Message& tensor);
  ConstantPtr read_elements(const Message& tensor, DType type, const Dims& shape);
  SharedBytes external_bytes(const Message& tensor, int64_t length);
  const SharedBytes& mapped(std::string_view location);

  std::shared_ptr<const void> owner_;
  std::filesystem::path path_;
  std::map<std::string_view, SharedBytes> files_;
};

}  // namespace tercel::onnx

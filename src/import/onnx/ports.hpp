#pragma once

#include <cstdint>

#include "import/onnx/message.hpp"
#include "tercel/model.hpp"

namespace tercel::onnx {

// A TypeProto: a tensor, perhaps in a sequence, and that perhaps in an optional.
class DeclaredType {
 public:
  explicit DeclaredType(const Message& type);

  bool is_tensor() const { return !is_optional_ && !is_sequence_; }
  // A subgraph need not declare the types of its ports.
  bool has_elements() const;
  DType elements() const;
  // Sets the type and the shape of a port, which for a sequence holds the elements of all its tensors.
  void describe(Port& port) const;
  // The second port of a sequence or an optional. Its name tells which of them it belongs to, and what that is.
  Port outline_of(const Port& port) const;

 private:
  bool is_optional_;
  bool is_sequence_;
  // A TypeProto too.
  Message tensor_;
};

}  // namespace tercel::onnx

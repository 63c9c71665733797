#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "graph/constant.hpp"
#include "import/onnx/message.hpp"

namespace tercel::onnx {

// From the format's number for it.
DType element_type(int64_t code);

// These take a TensorProto. The constant reads the file in place, and holds its `owner`.
std::string_view tensor_name(const Message& tensor);
ConstantPtr read_tensor(const Message& tensor, const std::shared_ptr<const void>& owner);
bool has_four_bits(const Message& tensor);
// Int4 as int8, and uint4 as uint8.
ConstantPtr read_four_bit_tensor(const Message& tensor, const std::shared_ptr<const void>& owner);

}  // namespace tercel::onnx

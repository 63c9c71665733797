// Reads the format's Tensor tables.
#pragma once

#include <span>
#include <string_view>

#include "graph/constant.hpp"
#include "import/tflite/table.hpp"
#include "tercel/model.hpp"

namespace tercel::tflite {

std::string_view tensor_name(const Table& tensor);
// Refuses a tensor that is more than a plain array: a sparse one. Int4 is read as int8.
DType tensor_type(const Table& tensor);
// Such a tensor has the type float32, and may be neither a port nor a constant.
bool is_complex(const Table& tensor);
int tensor_rank(const Table& tensor);
// Refuses a type that only constants may have.
void check_computable(const Table& tensor);
// Empty, or valid, with a zero point for each scale.
Quantization read_quantization(const Table& tensor);
// Null if the tensor has no data. The constant reads `file` in place.
ConstantPtr read_constant(const Table& tensor, std::span<const Table> buffers, const SharedBytes& file);
// The buffer that holds just the tensor's elements, one after another, or else 0.
uint32_t plain_buffer(const Table& tensor);
bool is_variable(const Table& tensor);
// Whether it is a handle to a variable.
bool is_resource(const Table& tensor);
// What a variable starts as. As in LiteRT, only int8 starts at its zero point.
ConstantPtr zeros_like(const Table& tensor);
// The type, the quantization and the shapes.
void read_port(const Table& tensor, bool is_input, Port& port);

}  // namespace tercel::tflite

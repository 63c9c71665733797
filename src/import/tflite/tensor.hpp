// Reads the format's Tensor tables.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "graph/constant.hpp"
#include "import/tflite/blocks.hpp"
#include "import/tflite/table.hpp"
#include "tercel/model.hpp"

namespace tercel::tflite {

std::string_view tensor_name(const Table& tensor);
// Integers of 2 and 4 bits are read as 8-bit ones, and all that is quantized in blocks as float32.
DType tensor_type(const Table& tensor);
// Such a tensor has the type float32, and may be neither a port nor a constant.
bool is_complex(const Table& tensor);
int tensor_rank(const Table& tensor);
// Refuses a type that only constants may have.
void check_computable(const Table& tensor);
// Empty, or valid, with a zero point for each scale.
Quantization read_quantization(const Table& tensor);
// None unless the tensor has one of Circle's microscaling types.
std::optional<Microscaling> read_microscaling(const Table& tensor);
// Null if the tensor has no data. The constant reads that in place. Blockwise scales are others among `tensors`.
ConstantPtr read_constant(const Table& tensor, std::span<const Table> tensors,
                          const std::function<SharedBytes(const Table& tensor)>& data_of);
// 0 stands for none.
uint32_t tensor_buffer(const Table& tensor);
// Whether its buffer holds just its elements, one after another.
bool is_plain(const Table& tensor);
bool is_variable(const Table& tensor);
// Whether it is a handle to a variable.
bool is_resource(const Table& tensor);
// What a variable starts as. As in LiteRT, only int8 starts at its zero point.
ConstantPtr zeros_like(const Table& tensor);
// The type, the quantization and the shapes.
void read_port(const Table& tensor, bool is_input, Port& port);

}  // namespace tercel::tflite

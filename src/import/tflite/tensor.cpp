#include "import/tflite/tensor.hpp"

#include <algorithm>
#include <vector>

#include "base/error.hpp"
#include "import/codes.hpp"
#include "tensor/element.hpp"

namespace tercel::tflite {
namespace {

namespace tensor_slot {
constexpr int shape = 0, type = 1, buffer = 2, name = 3, quantization = 4, is_variable = 5, sparsity = 6,
              shape_signature = 7, has_rank = 8, external_buffer = 10;
}
namespace quantization_slot {
constexpr int scale = 2, details_type = 4;
}
namespace buffer_slot {
constexpr int data = 0, offset = 1, size = 2;
}

bool is_quantized(const Table& quantization) {
  const std::vector<float> scales = quantization.vector<float>(quantization_slot::scale);
  return std::any_of(scales.begin(), scales.end(), [](float scale) { return scale != 0; }) ||
         quantization.scalar<uint8_t>(quantization_slot::details_type) != 0;
}

std::span<const std::byte> buffer_bytes(const Table& buffer, std::span<const std::byte> file) {
  // An offset above 1 places the data after the flatbuffer.
  const auto offset = buffer.scalar<uint64_t>(buffer_slot::offset);
  if (offset <= 1) return buffer.bytes(buffer_slot::data);
  const auto size = buffer.scalar<uint64_t>(buffer_slot::size);
  if (offset > file.size() || size > file.size() - offset) {
    invalid_model("the TFLite file is truncated or corrupt: weights lie beyond its end");
  }
  return file.subspan(offset, size);
}

}  // namespace

std::string_view tensor_name(const Table& tensor) { return tensor.string(tensor_slot::name); }

DType tensor_type(const Table& tensor) {
  const DType type = element_type_in(
      "float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128 uint64 resource variant "
      "uint32 uint16 int4 bfloat16 int2 uint4 float8e4m3fn float8e5m2",
      tensor.scalar<int8_t>(tensor_slot::type));
  // Converters leave the ranges from training on float tensors, where they mean nothing.
  if (!is_float(type) && is_quantized(tensor.table(tensor_slot::quantization))) {
    unsupported("quantized tensors are not supported");
  }
  if (tensor.scalar<uint8_t>(tensor_slot::is_variable) != 0) unsupported("variable tensors are not supported");
  if (tensor.has(tensor_slot::sparsity)) unsupported("sparse tensors are not supported");
  if (tensor.scalar<uint32_t>(tensor_slot::external_buffer) != 0) unsupported("external buffers are not supported");
  return type;
}

ConstantPtr read_constant(const Table& tensor, std::span<const Table> buffers, const SharedBytes& file) {
  const DType type = tensor_type(tensor);
  const auto index = tensor.scalar<uint32_t>(tensor_slot::buffer);
  if (index > 0 && index >= buffers.size()) invalid_model("buffer ", index, " is not among the ", buffers.size());
  // Buffer 0 stands for none.
  const auto bytes = index > 0 ? buffer_bytes(buffers[index], file.bytes) : std::span<const std::byte>();
  const Dims shape = tensor.dims(tensor_slot::shape);
  return bytes.empty() && shape.count() > 0 ? nullptr : Constant::stored(type, shape, {bytes, file.owner});
}

void read_port(const Table& tensor, bool is_input, Port& port) {
  port.type = tensor_type(tensor);
  port.default_shape = tensor.dims(tensor_slot::shape);
  const int rank = port.default_shape.rank();
  // Old files leave the shapes of some outputs empty.
  if (rank == 0 && !is_input && tensor.scalar<uint8_t>(tensor_slot::has_rank) == 0) return;
  const Dims signature = tensor.dims(tensor_slot::shape_signature);
  Dims& shape = port.shape.emplace(port.default_shape);
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] < 0) port.default_shape[axis] = 1;
    if (shape[axis] < 0 || (signature.rank() == rank && signature[axis] < 0)) shape[axis] = -1;
  }
  port.size_names.resize(rank);
  if (rank == 4) port.layout = Layout::channels_last;
}

}  // namespace tercel::tflite

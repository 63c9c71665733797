#include "import/tflite/tensor.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "graph/ops_quantized.hpp"
#include "import/codes.hpp"
#include "import/nibbles.hpp"
#include "import/tflite/sparse.hpp"
#include "tensor/element.hpp"

namespace tercel::tflite {
namespace {

namespace tensor_slot {
constexpr int shape = 0, type = 1, buffer = 2, name = 3, quantization = 4, is_variable = 5, sparsity = 6,
              shape_signature = 7, has_rank = 8, external_buffer = 10;
}
namespace quantization_slot {
constexpr int scale = 2, zero_point = 3, details_type = 4, quantized_dimension = 6;
}
namespace buffer_slot {
constexpr int data = 0, offset = 1, size = 2;
}

constexpr std::string_view type_names =
    "float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128 uint64 resource variant "
    "uint32 uint16 int4 bfloat16 int2 uint4 float8e4m3fn float8e5m2";
constexpr int8_t complex64_code = 8, resource_code = 13, int4_code = 17;

bool is_int4(const Table& tensor) { return tensor.scalar<int8_t>(tensor_slot::type) == int4_code; }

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

// Checks the scales and zero points of `tensor`, gives each scale a zero point, and sets the axis.
void complete(Quantization& quantization, const Table& tensor) {
  auto& [scales, zeros, axis] = quantization;
  std::ranges::for_each(scales, check_scale);
  if (zeros.size() <= 1) zeros.assign(scales.size(), zeros.empty() ? 0 : int64_t{zeros[0]});
  if (zeros.size() != scales.size()) invalid_model(zeros.size(), " zero points do not fit ", scales.size(), " scales");
  const auto [lowest, highest] = is_int4(tensor) ? std::pair(-8.0, 7.0) : integer_range(tensor_type(tensor));
  for (const int64_t zero : zeros) {
    const auto number = static_cast<double>(zero);
    if (number < lowest || number > highest)
      invalid_model("the zero point ", zero, " is not in ", lowest, "..", highest);
  }
  if (scales.size() == 1) return;
  const Dims shape = tensor.dims(tensor_slot::shape);
  axis = normal_axis(tensor.table(tensor_slot::quantization).scalar<int32_t>(quantization_slot::quantized_dimension),
                     shape.rank());
  if (shape[axis] != std::ssize(scales)) invalid_model(scales.size(), " scales do not fit axis ", axis, " of ", shape);
}

}  // namespace

std::string_view tensor_name(const Table& tensor) { return tensor.string(tensor_slot::name); }

DType tensor_type(const Table& tensor) {
  const DType type = is_int4(tensor)      ? DType::int8
                     : is_complex(tensor) ? DType::float32
                                          : element_type_in(type_names, tensor.scalar<int8_t>(tensor_slot::type));
  if (tensor.table(tensor_slot::quantization).scalar<uint8_t>(quantization_slot::details_type) != 0) {
    unsupported("custom and blockwise quantization are not supported");
  }
  if (tensor.scalar<uint32_t>(tensor_slot::external_buffer) != 0) unsupported("external buffers are not supported");
  return type;
}

bool is_complex(const Table& tensor) { return tensor.scalar<int8_t>(tensor_slot::type) == complex64_code; }

int tensor_rank(const Table& tensor) { return tensor.dims(tensor_slot::shape).rank(); }

void check_computable(const Table& tensor) {
  if (is_int4(tensor)) unsupported("only constants may be int4");
  if (tensor.has(tensor_slot::sparsity)) unsupported("only constants may be sparse");
}

Quantization read_quantization(const Table& tensor) {
  const DType type = tensor_type(tensor);
  // Converters leave the ranges from training on float tensors, where they mean nothing.
  if (is_float(type) || type == DType::boolean) return {};
  const Table table = tensor.table(tensor_slot::quantization);
  Quantization result{table.vector<float>(quantization_slot::scale),
                      table.vector<int64_t>(quantization_slot::zero_point)};
  // They also write a scale of 0 on indices and sizes.
  if (result.scales.empty() || (!is_narrow(type) && result.scales == std::vector{0.0F})) return {};
  with_place([&] { return text("tensor \"", tensor_name(tensor), '"'); }, [&] { complete(result, tensor); });
  return result;
}

ConstantPtr read_constant(const Table& tensor, std::span<const Table> buffers, const SharedBytes& file) {
  const DType type = tensor_type(tensor);
  const auto index = tensor.scalar<uint32_t>(tensor_slot::buffer);
  if (index > 0 && index >= buffers.size()) invalid_model("buffer ", index, " is not among the ", buffers.size());
  // Buffer 0 stands for none.
  const auto bytes = index > 0 ? buffer_bytes(buffers[index], file.bytes) : std::span<const std::byte>();
  const Dims shape = tensor.dims(tensor_slot::shape);
  const bool is_sparse = tensor.has(tensor_slot::sparsity);
  if (bytes.empty() && shape.count() > 0 && !is_sparse) return nullptr;
  if (is_complex(tensor)) unsupported("a constant of complex64 is not supported");
  if (is_sparse) {
    if (is_int4(tensor)) unsupported("sparse int4 is not supported");
    return from_sparse(type, shape, tensor.table(tensor_slot::sparsity), {bytes, file.owner});
  }
  return is_int4(tensor)
             ? from_nibbles(type, shape, Constant::stored(DType::uint8, {std::ssize(bytes)}, {bytes, file.owner}))
             : Constant::stored(type, shape, {bytes, file.owner});
}

uint32_t plain_buffer(const Table& tensor) {
  return is_int4(tensor) || tensor.has(tensor_slot::sparsity) ? 0 : tensor.scalar<uint32_t>(tensor_slot::buffer);
}

bool is_variable(const Table& tensor) { return tensor.scalar<uint8_t>(tensor_slot::is_variable) != 0; }

bool is_resource(const Table& tensor) { return tensor.scalar<int8_t>(tensor_slot::type) == resource_code; }

ConstantPtr zeros_like(const Table& tensor) {
  check_computable(tensor);
  Port port;
  read_port(tensor, true, port);
  const std::vector<int64_t>& zeros = port.quantization.zero_points;
  const auto fill = static_cast<std::byte>(port.type == DType::int8 && !zeros.empty() ? zeros[0] : 0);
  const int64_t bytes = TensorDesc{.type = port.type, .shape = port.default_shape}.storage_bytes();
  return Constant::encoded(port.type, port.default_shape, [=](std::byte* data) { std::fill_n(data, bytes, fill); });
}

void read_port(const Table& tensor, bool is_input, Port& port) {
  if (is_complex(tensor)) unsupported("complex64 is supported only between operators");
  port.type = tensor_type(tensor);
  port.quantization = read_quantization(tensor);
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

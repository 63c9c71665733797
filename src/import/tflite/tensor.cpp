#include "import/tflite/tensor.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "graph/ops_quantized.hpp"
#include "import/codes.hpp"
#include "import/tflite/packed.hpp"
#include "import/tflite/sparse.hpp"
#include "tensor/element.hpp"

namespace tercel::tflite {
namespace {

namespace tensor_slot {
constexpr int shape = 0, type = 1, buffer = 2, name = 3, quantization = 4, is_variable = 5, sparsity = 6,
              shape_signature = 7, has_rank = 8, external_buffer = 10, circle_compression = 10;
}
namespace quantization_slot {
constexpr int scale = 2, zero_point = 3, details_type = 4, details = 5, quantized_dimension = 6;
}
namespace details_slot {
constexpr int scales = 0, zero_points = 1, block_size = 2, block_shape = 3, axis = 0;
}

constexpr std::string_view type_names =
    "float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128 uint64 resource variant "
    "uint32 uint16 int4 bfloat16 int2 uint4 float8_e4m3fn float8_e5m2";
// The negative ones are Circle's, as are GGML's between them.
constexpr int complex64_code = 8, resource_code = 13, int4_code = 17, int2_code = 19, uint4_code = 20,
              circle_uint4_code = -1, mxfp4_code = -6, mxint8_code = -7;

int type_code(const Table& tensor) {
  const int code{tensor.scalar<int8_t>(tensor_slot::type)};
  if (code < (tensor.is_circle() ? mxint8_code : 0)) invalid_model("there is no element type ", code);
  return code == circle_uint4_code ? uint4_code : code;
}

// Of an integer that takes less than a byte, and otherwise 0.
int packed_bits(const Table& tensor) {
  const int code = type_code(tensor);
  return code == int2_code ? 2 : code == int4_code || code == uint4_code ? 4 : 0;
}

bool is_microscaled(const Table& tensor) { return type_code(tensor) <= mxfp4_code; }
bool is_ggml(const Table& tensor) { return type_code(tensor) < 0 && !is_microscaled(tensor); }

int details_type(const Table& tensor) {
  return tensor.table(tensor_slot::quantization).scalar<uint8_t>(quantization_slot::details_type);
}

Table details(const Table& tensor) { return tensor.table(tensor_slot::quantization).table(quantization_slot::details); }
bool is_blockwise(const Table& tensor) { return details_type(tensor) == (tensor.is_circle() ? 3 : 2); }

// Before any blockwise scales are applied.
DType stored_type(const Table& tensor) {
  const int code = type_code(tensor);
  if (packed_bits(tensor) > 0) return code == uint4_code ? DType::uint8 : DType::int8;
  return code < 0 || code == complex64_code ? DType::float32 : element_type_in(type_names, code, DType::bfloat16);
}

std::pair<double, double> stored_range(const Table& tensor) {
  const auto [lowest, highest] = integer_range(stored_type(tensor));
  const double ratio = packed_bits(tensor) > 0 ? 256 >> packed_bits(tensor) : 1;
  return {lowest / ratio, (highest + 1) / ratio - 1};
}

ConstantPtr read_stored(const Table& tensor, const SharedBytes& data) {
  const DType type = stored_type(tensor);
  const Dims shape = tensor.dims(tensor_slot::shape);
  const bool is_sparse = tensor.has(tensor_slot::sparsity);
  if (data.bytes.empty() && shape.count() > 0 && !is_sparse) return nullptr;
  if (is_complex(tensor)) unsupported("a constant of complex64 is not supported");
  if (is_microscaled(tensor)) unsupported("Circle does not define how a constant of MXFP4 or MXINT8 is stored");
  if (is_sparse) {
    if (packed_bits(tensor) > 0 || is_ggml(tensor)) unsupported("sparse elements of under a byte are not supported");
    return from_sparse(type, shape, tensor.table(tensor_slot::sparsity), data);
  }
  if (is_ggml(tensor)) return from_ggml(static_cast<Ggml>(-2 - type_code(tensor)), shape, data);
  if (packed_bits(tensor) == 0) return Constant::stored(type, shape, data);
  return from_packed(type, packed_bits(tensor), shape, Constant::stored(DType::uint8, {std::ssize(data.bytes)}, data));
}

// Checks the scales and zero points of `tensor`, gives each scale a zero point, and sets the axis.
void complete(Quantization& quantization, const Table& tensor) {
  auto& [scales, zeros, axis] = quantization;
  std::ranges::for_each(scales, check_scale);
  if (zeros.size() <= 1) zeros.assign(scales.size(), zeros.empty() ? 0 : int64_t{zeros[0]});
  if (zeros.size() != scales.size()) invalid_model(zeros.size(), " zero points do not fit ", scales.size(), " scales");
  const auto [lowest, highest] = stored_range(tensor);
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
  if (details_type(tensor) != 0 && !is_blockwise(tensor) && !is_microscaled(tensor)) {
    unsupported("custom and multi-axis quantization are not supported");
  }
  if (tensor.is_circle()) {
    if (tensor.scalar<int8_t>(tensor_slot::circle_compression) != 0) unsupported("Huffman coding is not supported");
  } else if (tensor.scalar<uint32_t>(tensor_slot::external_buffer) != 0) {
    unsupported("external buffers are not supported");
  }
  return is_blockwise(tensor) ? DType::float32 : stored_type(tensor);
}

bool is_complex(const Table& tensor) { return type_code(tensor) == complex64_code; }

int tensor_rank(const Table& tensor) { return tensor.dims(tensor_slot::shape).rank(); }

void check_computable(const Table& tensor) {
  if (packed_bits(tensor) > 0) unsupported("only constants may be int4, uint4 or int2");
  if (is_ggml(tensor) || is_blockwise(tensor)) unsupported("only constants may be quantized in blocks");
  if (tensor.has(tensor_slot::sparsity)) unsupported("only constants may be sparse");
}

Quantization read_quantization(const Table& tensor) {
  const DType type = tensor_type(tensor);
  // Converters leave the ranges from training on float tensors, where they mean nothing.
  if (is_float(type) || type == DType::bfloat16 || type == DType::boolean) return {};
  const Table table = tensor.table(tensor_slot::quantization);
  Quantization result{table.vector<float>(quantization_slot::scale),
                      table.vector<int64_t>(quantization_slot::zero_point)};
  // They also write a scale of 0 on indices and sizes.
  if (result.scales.empty() || (!is_narrow(type) && result.scales == std::vector{0.0F})) return {};
  with_place([&] { return text("tensor \"", tensor_name(tensor), '"'); }, [&] { complete(result, tensor); });
  return result;
}

std::optional<Microscaling> read_microscaling(const Table& tensor) {
  if (!is_microscaled(tensor)) return std::nullopt;
  if (details_type(tensor) != 2) invalid_model("a tensor of MXFP4 or MXINT8 lacks its MXQuantization");
  return Microscaling{type_code(tensor) == mxfp4_code, details(tensor).scalar<int32_t>(details_slot::axis)};
}

ConstantPtr read_constant(const Table& tensor, std::span<const Table> tensors,
                          const std::function<SharedBytes(const Table& tensor)>& data_of) {
  ConstantPtr stored = read_stored(tensor, data_of(tensor));
  if (!stored || !is_blockwise(tensor)) return stored;
  const Table blocks = details(tensor);
  if (blocks.dims(details_slot::block_shape).rank() > 0) unsupported("a block_shape is not supported");
  const auto parameter = [&](int slot) {
    const auto index = blocks.scalar<uint32_t>(slot);
    ConstantPtr found = index < tensors.size() ? read_stored(tensors[index], data_of(tensors[index])) : nullptr;
    if (!found) invalid_model("the blockwise scales or zero points, tensor ", index, ", are no constant");
    return found;
  };
  const bool has_zeros = blocks.scalar<int32_t>(details_slot::zero_points) >= 0;
  return from_blocks(stored, parameter(details_slot::scales),
                     has_zeros ? parameter(details_slot::zero_points) : nullptr,
                     blocks.scalar<int32_t>(details_slot::block_size));
}

uint32_t tensor_buffer(const Table& tensor) { return tensor.scalar<uint32_t>(tensor_slot::buffer); }

bool is_plain(const Table& tensor) {
  return type_code(tensor) >= 0 && packed_bits(tensor) == 0 && !is_blockwise(tensor) &&
         !tensor.has(tensor_slot::sparsity);
}

bool is_variable(const Table& tensor) { return tensor.scalar<uint8_t>(tensor_slot::is_variable) != 0; }

bool is_resource(const Table& tensor) { return type_code(tensor) == resource_code; }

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
  if (is_microscaled(tensor)) unsupported("MXFP4 and MXINT8 are supported only between operators");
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

#include "import/onnx/tensor.hpp"

#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "import/codes.hpp"
#include "import/nibbles.hpp"

namespace tercel::onnx {
namespace {

namespace field {
constexpr uint32_t dims = 1, data_type = 2, segment = 3, float_data = 4, int32_data = 5, int64_data = 7, name = 8,
                   raw_data = 9, double_data = 10, uint64_data = 11, data_location = 14;
}

constexpr int64_t uint4_code = 21, int4_code = 22;

// `runs` of the file hold the elements, one after another.
ConstantPtr from_runs(DType type, const Dims& shape, const std::vector<std::string_view>& runs,
                      const std::shared_ptr<const void>& owner) {
  if (runs.size() == 1) return Constant::stored(type, shape, {std::as_bytes(std::span(runs[0])), owner});
  std::string joined;
  for (const std::string_view run : runs) joined += run;
  return Constant::stored(type, shape, copy_bytes(std::as_bytes(std::span(joined))));
}

// Each element is a varint: the value of an integer, or the bits of a float16.
ConstantPtr from_varints(DType type, const Dims& shape, const Message& tensor, uint32_t number,
                         const std::shared_ptr<const void>& owner) {
  const int64_t count = std::ssize(tensor.integers(number));
  if (count != shape.count()) invalid_model(type, shape, " needs ", shape.count(), " elements, but has ", count);
  return Constant::encoded(type, shape, [tensor, number, owner, size = size_of(type)](std::byte* element) {
    for (const int64_t value : tensor.integers(number)) {
      std::memcpy(element, &value, size);
      element += size;
    }
  });
}

ConstantPtr read_elements(const Message& tensor, DType type, const Dims& shape,
                          const std::shared_ptr<const void>& owner) {
  if (tensor.integer(field::data_location) != 0) unsupported("external data is not supported");
  if (tensor.has(field::segment)) unsupported("tensors in segments are not supported");
  if (tensor.has(field::raw_data)) return from_runs(type, shape, {tensor.string(field::raw_data)}, owner);
  switch (type) {
    case DType::float32: return from_runs(type, shape, tensor.strings(field::float_data), owner);
    case DType::float64: return from_runs(type, shape, tensor.strings(field::double_data), owner);
    case DType::int64: return from_varints(type, shape, tensor, field::int64_data, owner);
    case DType::uint32: return from_varints(type, shape, tensor, field::uint64_data, owner);
    default: return from_varints(type, shape, tensor, field::int32_data, owner);
  }
}

}  // namespace

DType element_type(int64_t code) {
  return element_type_in(
      "undefined float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 uint64 complex64 "
      "complex128 bfloat16 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz uint4 int4 float4e2m1 float8e8m0 "
      "uint2 "
      "int2",
      code);
}

std::string_view tensor_name(const Message& tensor) { return tensor.string(field::name); }

ConstantPtr read_tensor(const Message& tensor, const std::shared_ptr<const void>& owner) {
  return read_elements(tensor, element_type(tensor.integer(field::data_type)), Dims(tensor.integers(field::dims)),
                       owner);
}

bool has_four_bits(const Message& tensor) {
  const int64_t code = tensor.integer(field::data_type);
  return code == uint4_code || code == int4_code;
}

ConstantPtr read_four_bit_tensor(const Message& tensor, const std::shared_ptr<const void>& owner) {
  const Dims shape(tensor.integers(field::dims));
  const DType type = tensor.integer(field::data_type) == int4_code ? DType::int8 : DType::uint8;
  return from_nibbles(type, shape, read_elements(tensor, DType::uint8, {ceil_div(shape.count(), 2)}, owner));
}

}  // namespace tercel::onnx

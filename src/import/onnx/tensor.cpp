#include "import/onnx/tensor.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "graph/ops_coded.hpp"
#include "import/codes.hpp"

namespace tercel::onnx {
namespace {

namespace field {
constexpr uint32_t dims = 1, data_type = 2, segment = 3, float_data = 4, int32_data = 5, int64_data = 7, name = 8,
                   raw_data = 9, double_data = 10, uint64_data = 11, external_data = 13, data_location = 14;
}
namespace sparse_field {
constexpr uint32_t values = 1, indices = 2, dims = 3;
}
namespace entry_field {
constexpr uint32_t key = 1, value = 2;
}

// `runs` of the file hold the elements, one after another.
ConstantPtr from_runs(DType type, const Dims& shape, const std::vector<std::string_view>& runs,
                      const std::shared_ptr<const void>& owner) {
  if (runs.size() == 1) return Constant::stored(type, shape, {std::as_bytes(std::span(runs[0])), owner});
  std::string joined;
  for (const std::string_view run : runs) joined += run;
  return Constant::stored(type, shape, copy_bytes(std::as_bytes(std::span(joined))));
}

// Each element is a varint: the value of an integer, or the bits of a float.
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

// Each element gets a byte of its own. In `packed`, their bits follow each other from the lowest on.
ConstantPtr unpacked(DType type, const Dims& shape, ConstantPtr packed) {
  return Constant::encoded(
      type, shape, [bits = bits_of(type), count = shape.count(), packed = std::move(packed)](std::byte* elements) {
        const Constant::Elements bytes = packed->elements();
        for (int64_t i = 0; i < count; ++i) {
          const int64_t first = i * bits;
          const int pair = std::to_integer<int>(bytes.get()[first / 8]) |
                           std::to_integer<int>(bytes.get()[(first + bits - 1) / 8]) << 8;
          elements[i] = static_cast<std::byte>(pair >> first % 8 & ((1 << bits) - 1));
        }
      });
}

int64_t byte_count(std::string_view key, std::string_view digits) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size() || number < 0) {
    invalid_model("the ", key, " \"", digits, "\" of external data is no count of bytes");
  }
  return number;
}

bool lies_in(const std::filesystem::path& file, const std::filesystem::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

// Of each value of a sparse tensor, among the dense elements. `indices` has those, or their coordinates.
std::vector<int64_t> dense_positions(const Constant& indices, int64_t count, const Dims& shape) {
  const Dims sizes = indices.shape().rank() == 1 ? Dims{shape.count()} : shape;
  if (indices.type() != DType::int64 ||
      (indices.shape() != Dims{count} && indices.shape() != Dims{count, shape.rank()})) {
    invalid_model("the indices ", indices.type(), indices.shape(), " do not fit ", count, " values of a sparse ",
                  shape);
  }
  const Constant::Elements elements = indices.elements();
  const auto* index = reinterpret_cast<const int64_t*>(elements.get());
  std::vector<int64_t> positions(count);
  for (int64_t& position : positions) {
    for (const int64_t size : sizes) {
      if (*index < 0 || *index >= size) invalid_model("the index ", *index, " is out of range for a sparse ", shape);
      position = position * size + *index++;
    }
  }
  return positions;
}

}  // namespace

DType element_type(int64_t code) {
  return element_type_in(
      "undefined float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 uint64 complex64 "
      "complex128 bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz uint4 int4 float4_e2m1fn "
      "float8_e8m0fnu uint2 int2 float6_e2m3fn float6_e3m2fn",
      code, DType::uint2);
}

std::string_view StoredTensor::name() const {
  return (is_sparse ? message.message(sparse_field::values) : message).string(field::name);
}

ConstantPtr TensorReader::read(const StoredTensor& tensor) {
  return tensor.is_sparse ? read_sparse(tensor.message) : read_dense(tensor.message);
}

ConstantPtr TensorReader::read_dense(const Message& tensor) {
  const DType type = element_type(tensor.integer(field::data_type));
  const Dims shape(tensor.integers(field::dims));
  const int bits = bits_of(type);
  if (bits >= 8 || (bits == 6 && tensor.has(field::int32_data))) return read_elements(tensor, type, shape);
  return unpacked(type, shape,
                  read_elements(tensor, DType::uint8, {ceil_div(checked_multiply(shape.count(), bits), 8)}));
}

ConstantPtr TensorReader::read_sparse(const Message& tensor) {
  const ConstantPtr values = read_dense(tensor.message(sparse_field::values));
  const Dims shape(tensor.integers(sparse_field::dims));
  const int64_t size = size_of(values->type());
  const int64_t bytes = checked_multiply(shape.count(), size);
  auto positions = dense_positions(*read_dense(tensor.message(sparse_field::indices)), values->shape().count(), shape);
  return Constant::encoded(values->type(), shape, [=, positions = std::move(positions)](std::byte* elements) {
    std::memset(elements, 0, bytes);
    const Constant::Elements given = values->elements();
    for (int64_t i = 0; i < std::ssize(positions); ++i)
      std::memcpy(elements + positions[i] * size, given.get() + i * size, size);
  });
}

ConstantPtr TensorReader::read_elements(const Message& tensor, DType type, const Dims& shape) {
  if (tensor.has(field::segment)) unsupported("tensors in segments are not supported");
  if (tensor.integer(field::data_location) != 0) {
    return Constant::stored(type, shape, external_bytes(tensor, checked_multiply(shape.count(), size_of(type))));
  }
  if (tensor.has(field::raw_data)) return from_runs(type, shape, {tensor.string(field::raw_data)}, owner_);
  switch (type) {
    case DType::float32: return from_runs(type, shape, tensor.strings(field::float_data), owner_);
    case DType::float64: return from_runs(type, shape, tensor.strings(field::double_data), owner_);
    case DType::int64: return from_varints(type, shape, tensor, field::int64_data, owner_);
    case DType::uint32:
    case DType::uint64: return from_varints(type, shape, tensor, field::uint64_data, owner_);
    default: return from_varints(type, shape, tensor, field::int32_data, owner_);
  }
}

// `length` holds unless the file states another.
SharedBytes TensorReader::external_bytes(const Message& tensor, int64_t length) {
  std::string_view location;
  int64_t offset = 0;
  for (const Message& entry : tensor.messages(field::external_data)) {
    const std::string_view key = entry.string(entry_field::key);
    if (key == "location") location = entry.string(entry_field::value);
    if (key == "offset") offset = byte_count(key, entry.string(entry_field::value));
    if (key == "length") length = byte_count(key, entry.string(entry_field::value));
  }
  return with_place([&] { return text("external data \"", location, '"'); },
                    [&] {
                      const SharedBytes& file = mapped(location);
                      if (length > std::ssize(file.bytes) - offset) {
                        invalid_model(length, " bytes from ", offset, " do not fit in its ", file.bytes.size());
                      }
                      return SharedBytes{file.bytes.subspan(offset, length), file.owner};
                    });
}

// A model that is itself a link, as in download caches, has two folders: the link's, and that of the real file.
const SharedBytes& TensorReader::mapped(std::string_view location) {
  namespace fs = std::filesystem;
  if (const auto found = files_.find(location); found != files_.end()) return found->second;
  if (path_.empty()) invalid_argument("a model in memory has no folder to hold it; load the model by its path");
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(path_, error).parent_path(), error);
  const fs::path real_folder = fs::canonical(path_, error).parent_path();
  if (fs::path(location).is_absolute() || !lies_in((folder / location).lexically_normal(), folder)) {
    invalid_model("the path leaves the model's folder");
  }
  const fs::path file = fs::canonical(folder / location, error);
  if (error) fail(ErrorKind::io, error.message());
  if (!lies_in(file, folder) && !lies_in(file, real_folder)) invalid_model("a link leads out of the model's folder");
  if (!fs::is_regular_file(file, error)) invalid_model("it is no plain file");
  return files_[location] = map_file(file);
}

}  // namespace tercel::onnx

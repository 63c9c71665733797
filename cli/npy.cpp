// A file is the magic, two bytes of version, the header's length, the header and the elements. The header is a Python
// dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (1, 3), }.
#include "npy.hpp"

#include <bit>
#include <charconv>
#include <cstring>
#include <utility>

#include "format.hpp"
#include "values.hpp"

namespace tercel::cli {
namespace {

static_assert(std::endian::native == std::endian::little);
constexpr std::string_view magic = "\x93NUMPY";

// Removes the first `count` bytes from `rest`, and returns them.
std::string_view take(std::string_view& rest, size_t count) {
  if (rest.size() < count) reject("the file is truncated: {} more bytes were expected", count - rest.size());
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

std::string_view take_header(std::string_view& rest) {
  if (!rest.starts_with(magic)) reject("this is not a NumPy .npy file{}", rest.empty() ? ": it is empty" : "");
  const int version = take(rest, magic.size() + 2)[magic.size()];
  if (version < 1 || version > 3) reject("version {} of the .npy format is not one of 1, 2, 3", version);
  const std::string_view length_bytes = take(rest, version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  return take(rest, length);
}

// The text of a key's value, between the marks `open` and `close`.
std::string_view field(std::string_view header, std::string_view key, char open, char close) {
  const size_t colon = header.find(':', header.find(key));
  const size_t first = header.find(open, colon);
  const size_t last = first == std::string_view::npos ? first : header.find(close, first + 1);
  if (last == std::string_view::npos) reject("the .npy header has no {}", key);
  return header.substr(first + 1, last - first - 1);
}

// "f4": the first letter of the type's name, and its size.
std::string type_code(DType type) { return fmt::format("{}{}", name_of(type)[0], size_of(type)); }

DType parse_type(std::string_view descr) {
  for (int number = 0; number <= static_cast<int>(DType::boolean); ++number) {
    const auto type = static_cast<DType>(number);
    if (descr.find_first_of("<>|=") == 0 && descr.substr(1) == type_code(type)) return type;
  }
  reject("arrays of NumPy's type '{}' are not supported", descr);
}

Dims parse_shape(std::string_view tuple) {
  Dims shape;
  // Python 2 wrote an L after each size.
  for (size_t at = 0; (at = tuple.find_first_not_of("L, ", at)) != std::string_view::npos;) {
    int64_t size = 0;
    const auto [end, error] = std::from_chars(&tuple[at], tuple.data() + tuple.size(), size);
    if (error != std::errc()) reject("the .npy header has the invalid shape ({})", tuple);
    shape.push_back(size);
    at = end - tuple.data();
  }
  return shape;
}

}  // namespace

Tensor decode_npy(std::string_view content) {
  const std::string_view header = take_header(content);
  const std::string_view descr = field(header, "descr", '\'', '\'');
  const TensorDesc dense{.type = parse_type(descr), .shape = parse_shape(field(header, "shape", '(', ')'))};
  const std::string_view elements = take(content, dense.storage_bytes());
  const int64_t element_bytes = size_of(dense.type);

  TensorDesc in_file = dense;
  if (field(header, "fortran_order", ':', ',').ends_with("True") && !elements.empty()) {
    int64_t stride = element_bytes;
    for (const int64_t size : dense.shape) in_file.strides.push_back(std::exchange(stride, stride * size));
  }
  const Tensor stored(Device::cpu(), in_file);
  const std::span bytes(static_cast<char*>(stored.native_handle()), elements.size());
  std::ranges::copy(elements, bytes.begin());
  if (descr.starts_with('>')) {
    for (size_t at = 0; at < bytes.size(); at += element_bytes) std::ranges::reverse(bytes.subspan(at, element_bytes));
  }
  Tensor result(Device::cpu(), dense);
  copy(stored, result);
  return result;
}

std::string encode_npy(const Tensor& tensor) {
  expect_plain(tensor.type());
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': (", type_code(tensor.type()));
  for (const int64_t size : tensor.shape()) header += fmt::format("{},", size);
  header += ")}";
  // The elements start at a multiple of 64 bytes.
  const size_t before_header = magic.size() + 4;
  header.append(63 - (before_header + header.size()) % 64, ' ') += '\n';

  std::string content(magic);
  content += {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  content += header;
  content.append(tensor.map(Access::read).data<char>(), tensor.shape().count() * size_of(tensor.type()));
  return content;
}

}  // namespace tercel::cli

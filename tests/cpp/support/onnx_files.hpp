// Tiny ONNX files, for what needs a file's bytes.
#pragma once

#include <cstdint>
#include <string>

namespace tercel::test {

inline std::string varint(uint64_t value) {
  const auto low = static_cast<char>(value & 127U);
  return value < 128 ? std::string{low} : static_cast<char>(low - 128) + varint(value >> 7U);
}

// Protobuf fields.
inline std::string field(int number, int64_t value) { return varint(number * 8L) + varint(value); }
inline std::string field(int number, const std::string& content) {
  return varint(number * 8L + 2) + varint(content.size()) + content;
}

// Of any shape. `type` is ONNX's number for it.
inline std::string port(const std::string& name, int type) {
  return field(1, name) + field(2, field(1, field(1, type)));
}
inline std::string float_port(const std::string& name) { return port(name, 1); }
inline std::string onnx_file(const std::string& graph) {
  return field(1, 9) + field(7, graph) + field(8, field(2, 17));
}

}  // namespace tercel::test

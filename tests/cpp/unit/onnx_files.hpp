// Tiny ONNX files, for what needs a file's bytes.
#pragma once

#include <string>

namespace tercel::test {

// A short protobuf field of bytes.
inline std::string field(int number, const std::string& content) {
  return std::string{static_cast<char>(number * 8 + 2), static_cast<char>(content.size())} + content;
}

// Of any shape.
inline std::string float_port(const std::string& name) { return field(1, name) + field(2, field(1, "\x08\x01")); }
inline std::string onnx_file(const std::string& graph) { return "\x08\x09" + field(7, graph) + field(8, "\x10\x11"); }

}  // namespace tercel::test

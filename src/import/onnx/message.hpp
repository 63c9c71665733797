#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace tercel::onnx {

// A Protocol Buffers message, read in place by field number. Each call walks the message's own fields, and throws if
// they leave it. A field that is absent reads as zero or as empty.
class Message {
 public:
  explicit Message(std::string_view bytes) : bytes_(bytes) {}

  int64_t size() const { return std::ssize(bytes_); }
  bool has(uint32_t field) const;
  int64_t integer(uint32_t field) const;
  std::string_view string(uint32_t field) const;
  Message message(uint32_t field) const { return Message(string(field)); }

  // Repeated fields, whether packed or not.
  std::vector<int64_t> integers(uint32_t field) const;
  std::vector<float> reals(uint32_t field) const;
  std::vector<Message> messages(uint32_t field) const;
  // Strings as they are; floats or doubles as runs of their bytes.
  std::vector<std::string_view> strings(uint32_t field) const;

 private:
  std::string_view bytes_;
};

}  // namespace tercel::onnx

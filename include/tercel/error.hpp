#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace [[gnu::visibility("default")]] tercel {

enum class ErrorKind : uint8_t {
  io,                // a file cannot be read
  invalid_model,     // the file breaks its format's rules, or its operators do not fit the inputs' shapes
  unsupported,       // the model is valid, but needs something that Tercel lacks
  invalid_argument,  // the caller passed something wrong
  out_of_memory,
  device,     // the device is not there, or its driver failed
  cancelled,  // the caller stopped the run
};

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace tercel

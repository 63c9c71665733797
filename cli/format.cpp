#include "format.hpp"

namespace tercel::cli {

std::string describe(const Dims& shape) {
  std::string sizes;
  for (const int64_t size : shape) sizes += (sizes.empty() ? "" : ",") + (size < 0 ? "?" : std::to_string(size));
  return "[" + sizes + "]";
}

std::string describe(DType type, const Dims& shape) { return fmt::format("{}{}", name_of(type), describe(shape)); }

std::string describe(const Session& session) {
  return fmt::format("{}, {} thread{}", session.device_description(), session.threads(),
                     session.threads() == 1 ? "" : "s");
}

}  // namespace tercel::cli

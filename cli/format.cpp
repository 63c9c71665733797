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

std::string describe(const MemoryUse& memory) {
  const auto megabytes = [](int64_t bytes) { return static_cast<double>(bytes) / 1e6; };
  return fmt::format("{:.3f} MB for {:.3f} MB alive at once, and {:.3f} MB of scratch", megabytes(memory.arena),
                     megabytes(memory.peak_live), megabytes(memory.scratch));
}

std::string describe(Precision precision) { return precision == Precision::fast ? "fast" : "exact"; }

std::string describe(const Port& port) {
  return port.shape ? describe(port.type, *port.shape) : std::string(name_of(port.type));
}

std::string printable(std::string_view text) {
  std::string shown;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool is_wide_control = shown.ends_with('\xC2') && byte >= 0x80 && byte < 0xA0;
    if (is_wide_control) shown.pop_back();
    shown += byte < ' ' || byte == 0x7F || is_wide_control ? fmt::format("\\x{:02x}", byte) : std::string(1, letter);
  }
  return shown;
}

}  // namespace tercel::cli

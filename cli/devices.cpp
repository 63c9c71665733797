#include <fmt/ranges.h>

#include "commands.hpp"

namespace tercel::cli {

void list_devices() {
  for (const auto& [names, description] : Device::list()) {
    fmt::print("{:17} {}\n", fmt::to_string(fmt::join(names, ", ")), description);
  }
}

}  // namespace tercel::cli

#include <fmt/ranges.h>

#include "commands.hpp"
#include "json.hpp"

namespace tercel::cli {

void list_devices(bool json) {
  Json report = Json::array();
  for (const auto& [names, description] : Device::list()) {
    report.push_back({{"names", names}, {"description", description}});
    if (!json) fmt::print("{:17} {}\n", fmt::to_string(fmt::join(names, ", ")), description);
  }
  if (json) print_json(report);
}

}  // namespace tercel::cli

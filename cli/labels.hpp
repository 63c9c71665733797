#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tercel::cli {

// One label a line, in UTF-8. Blank lines count, as classes without a name, except at the end.
std::vector<std::string> read_labels(const std::filesystem::path& path);

}  // namespace tercel::cli

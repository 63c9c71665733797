#pragma once

#include <string>
#include <vector>

namespace tercel::cli {

using Labels = std::vector<std::string>;

// One label a line, in UTF-8. Blank lines count, as classes without a name, except at the end. Errors name
// the `file`.
Labels parse_labels(std::string content, const std::string& file);

}  // namespace tercel::cli

#pragma once

#include <vector>

#include "graph/program.hpp"
#include "import/package/manifest.hpp"

namespace tercel::package {

// One program out of the manifest's models, so that planning sees across their borders.
Program link(std::vector<Program> models, const Manifest& manifest);

}  // namespace tercel::package

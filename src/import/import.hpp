#pragma once

#include <filesystem>

#include "base/memory.hpp"
#include "graph/program.hpp"

namespace tercel {

// Parses a model in any format, which the content tells. Weights stay in `file`, which the program keeps alive. Other
// files that it names lie beside `path`, if there is one. The caller sets `source` and prefixes errors with it.
Program import_model(const SharedBytes& file, const std::filesystem::path& path = {});
// Likewise for a file, or for a folder that is an nnpackage.
Program import_path(const std::filesystem::path& path);

}  // namespace tercel

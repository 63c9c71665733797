// Samsung ONE's nnpackage: TFLite or Circle files, and metadata/MANIFEST, which says how they connect.
#pragma once

#include <filesystem>

#include "base/memory.hpp"
#include "graph/program.hpp"

namespace tercel::package {

Program read_folder(const std::filesystem::path& folder);
// The package may be the whole archive, or a folder in it.
Program read_zip(const SharedBytes& bytes);

}  // namespace tercel::package

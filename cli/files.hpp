// Whole files. A failure throws an Error with the path and the system's reason.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tercel::cli {

std::string read_file(const std::filesystem::path& path);
// Creates the file's folder if need be.
void write_file(const std::filesystem::path& path, std::string_view content);

}  // namespace tercel::cli

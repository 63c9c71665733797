#include "files.hpp"

#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "format.hpp"

namespace tercel::cli {
namespace {

[[noreturn]] void fail(const std::filesystem::path& path, std::error_code reason = {errno, std::generic_category()}) {
  throw Error(ErrorKind::io, fmt::format("{}: {}", path.string(), reason.message()));
}

}  // namespace

std::string read_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string content;
  std::array<char, 65536> block{};
  while (file.read(block.data(), block.size()).gcount() > 0) content.append(block.data(), file.gcount());
  if (!file.eof()) fail(path);
  return content;
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  std::error_code reason;
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path(), reason);
  if (reason) fail(path.parent_path(), reason);
  std::ofstream file(path, std::ios::binary);
  if (!(file << content << std::flush)) fail(path);
}

}  // namespace tercel::cli
